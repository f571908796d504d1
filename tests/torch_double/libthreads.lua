-- The double of the C half of `threads`: constructors that look up their `__new` at each call, as the installer
-- replaces it. A queue is a pipe that carries the addresses of two storages, a job and its arguments.

local ffi = require "ffi"
local th = require "torch_double.th"

ffi.cdef [[
  int pipe(int ends[2]);
  int close(int end);
  ptrdiff_t read(int end, void *bytes, size_t size);
  ptrdiff_t write(int end, const void *bytes, size_t size);
]]

local registry, fields = debug.getregistry(), setmetatable({}, { __mode = "k" })

local function constructor(new)
  local metatable = { __new = new }
  function metatable.__call(_, ...) return metatable.__new(...) end
  return setmetatable({}, metatable)
end

local library = { Thread = constructor(require("tests.torch_double").start) }

-- The same queue in another thread.
function library.open_queue(serialize, reader, writer)
  local queue = th.box(nil, "threads.Queue")
  fields[queue] = { serialize = serialize, reader = reader, writer = writer }
  return queue
end

local Queue = constructor(function(_, serialize)
  local ends = ffi.new "int[2]"
  assert(ffi.C.pipe(ends) == 0)
  return library.open_queue(serialize, ends[0], ends[1])
end)

library.Queue, library.CLOSED = Queue, "the queue is closed"
registry["threads.Queue"] = { __index = function(queue, key) return fields[queue][key] or Queue[key] end }
registry["threads.Mutex"] = { __index = { free = function() end } }

function Queue:addjob(job, ...)
  local save, slot = require(self.serialize).save, ffi.new "th_storage *[2]"
  for i, storage in ipairs { save(job), save { ... } } do
    slot[i - 1] = th.storage(storage)
    th.C.th_retain(slot[i - 1])
  end
  assert(ffi.C.write(self.writer, slot, ffi.sizeof(slot)) > 0)
end

function Queue:dojob()
  local load, slot = require(self.serialize).load, ffi.new "th_storage *[2]"
  if ffi.C.read(self.reader, slot, ffi.sizeof(slot)) == 0 then error(library.CLOSED, 0) end
  return load(th.box(slot[0], "torch.CharStorage"))(unpack(load(th.box(slot[1], "torch.CharStorage"))))
end

function Queue:close() ffi.C.close(self.writer) end

return library
