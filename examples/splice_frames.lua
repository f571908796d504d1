-- Calls a C function that returns a new tensor, through the FFI, in a loop that needs no collectgarbage().
--
--     luajit examples/splice_frames.lua build/examples/libsplice_frames.so [count] [--forget-release]
--
-- With --forget-release it makes the classic mistake, and holdall.leaks points it out.

local ffi = require "ffi"
local holdall = require "holdall"
local interface = require "holdall.ffi"

ffi.cdef "holdall_tensor *splice_frames(const holdall_tensor *frames, holdall_error *error);"

local library = ffi.load(assert(arg[1], "usage: splice_frames.lua library [count] [--forget-release]"))
local count = tonumber(arg[2]) or 1000
local forgets_release = arg[#arg] == "--forget-release"

local function splice(frames)
  local fault = ffi.new "holdall_error" --[[@as { message: ffi.cdata* }]]
  local made = library.splice_frames(interface.pointer(frames), fault)
  if made == nil then error(ffi.string(fault.message), 2) end
  local spliced = interface.tensor(made) -- Lua takes a reference of its own,
  if not forgets_release then interface.C.holdall_tensor_release(made) end -- and we drop the one that C gave us
  return spliced
end

local frames = holdall.tensor("float32", { 500, 40 })
for frame = 1, #frames do frames[frame] = frame end

local leaks = holdall.leaks(function()
  local spliced
  for _ = 1, count do spliced = splice(frames) end
  print(("%s from %s, %d times"):format(spliced, frames, count))
  print("around frame 3: " .. table.concat(spliced[3]:select(2, 1):totable(), " "))
end)
print(leaks)

for line in io.lines "/proc/self/status" do
  local kibibytes = line:match "^VmHWM:%s*(%d+)"
  if kibibytes then print(("peak memory: %s KiB"):format(kibibytes)) end
end
os.exit(#leaks == 0 and 0 or 1, true)
