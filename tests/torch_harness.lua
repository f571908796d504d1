-- For the tests that need Torch7 or its packages, which are skipped where those are not installed.

local harness = require "harness"

local torch_harness = {}

local function is_installed(name) return package.searchpath(name, package.path) ~= nil end

-- Returns a `test` that is skipped unless Torch7 loads and the named packages are installed.
function torch_harness.needing(...)
  local absent = not pcall(require, "torch") and "torch"
  for _, name in ipairs { ... } do absent = absent or not is_installed(name) and name end
  return function(name, body)
    harness.test(name, absent and function() harness.skip(("require %q fails"):format(absent)) end or body)
  end
end

-- Runs a program in a new process, which must succeed. Returns what it printed.
function torch_harness.run(source, ...)
  local output, code = harness.run_lua(source, ...)
  harness.equal(code, 0, output)
  return output
end

-- How many references a tensor's storage has, once the collector has run.
function torch_harness.references(tensor)
  collectgarbage()
  collectgarbage()
  return tensor:cdata().storage.refcount
end

return torch_harness
