-- Sends a value from one fresh process to another, so that nothing can arrive by being there already.

local harness = require "harness"

local transit = {}

local PRELUDE = "local holdall, harness = require 'holdall', require 'harness' "
  .. "local equal, raises = harness.equal, harness.raises "

local function run(source, ...)
  local output, code = harness.run_lua(PRELUDE .. source, ...)
  if code ~= 0 then error(output, 3) end
  return output
end

-- `source` returns a value and perhaps options. Returns the encoded string.
function transit.send(source)
  local path = harness.temporary_path()
  run("harness.write_file(arg[1], holdall.encode((function() " .. source .. "\nend)()))", path)
  return harness.read_file(path)
end

-- `source` sees the string as `bytes`, and may call `receive()` for its value.
function transit.receive(bytes, source)
  run("local bytes = harness.read_file(arg[1]) "
    .. "local function receive() return holdall.decode(bytes, { trusted = true }) end " .. source,
    harness.temporary_file(bytes))
end

-- Returns the size of what was sent.
function transit.check(sender, receiver)
  local bytes = transit.send(sender)
  transit.receive(bytes, receiver)
  return #bytes
end

-- Writes modules into a new folder. Returns source that puts it on the search path.
function transit.modules(sources)
  local folder = harness.temporary_path()
  for name, source in pairs(sources) do
    local path = folder .. "/" .. name:gsub("%.", "/") .. ".lua"
    harness.shell("mkdir -p " .. harness.quote(path:match "^(.*)/"))
    harness.write_file(path, source)
  end
  return ("package.path = %q .. package.path "):format(folder .. "/?.lua;")
end

return transit
