-- Runs Python, as the other side of the tests of foreign formats.

local harness = require "harness"

local python = {}

local INTERPRETER = "env -u LD_PRELOAD " .. (os.getenv "PYTHON" or "/usr/bin/python3")

-- Runs `source` with `sys` and `module` imported, and returns what it printed. Skips the test if the module is absent.
function python.run(module, source, ...)
  local script = "import sys\ntry: import %s\nexcept ImportError: sys.exit(127)\n%s"
  local words = { INTERPRETER, harness.quote(harness.temporary_file(script:format(module, source))) }
  for _, argument in ipairs { ... } do words[#words + 1] = harness.quote(argument) end
  local output, code = harness.shell(table.concat(words, " "))
  if code == 127 then harness.skip("Python with " .. module .. " is not installed") end
  if code ~= 0 then error(output, 2) end
  return output
end

return python
