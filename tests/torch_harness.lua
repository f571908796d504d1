-- For the tests that need Torch7 or its packages, which are skipped where those are not installed.

local harness = require "harness"

local torch_harness = {}

local function is_installed(name) return package.searchpath(name, package.path) ~= nil end

local has_torch, torch = pcall(require, "torch")
local on_double = package.path:find("/torch_double/?.lua", 1, true) ~= nil
assert(not on_double or has_torch and torch.is_double, torch)

-- Returns a `test` that is skipped unless Torch7 loads and the named packages are installed. The run on the double
-- leaves these tests to the other run.
function torch_harness.needing(...)
  if on_double then return function() end end
  local absent = not has_torch and "torch"
  for _, name in ipairs { ... } do absent = absent or not is_installed(name) and name end
  return function(name, body)
    harness.test(name, absent and function() harness.skip(("require %q fails"):format(absent)) end or body)
  end
end

-- Likewise, but the test also runs on the double in tests/torch_double, and then says so.
function torch_harness.needing_or_doubling(...)
  if not on_double then return torch_harness.needing(...) end
  return function(name, body) harness.test(name .. " (on the test double, not Torch7)", body) end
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
