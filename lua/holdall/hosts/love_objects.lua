-- How LÖVE's objects travel: its data and channels by reference, and some data by value.
---@diagnostic disable: duplicate-set-field

local core = require "holdall.core"
local errors = require "holdall.errors"
local host = require "holdall.host"
local lazy = require "holdall.lazy"
local registry = require "holdall.codec.registry"

local love_objects = {}

require "holdall.interpreted"()

local NAME = "LÖVE's object"

---The name of a LÖVE object's type.
---@param object any
---@return string?
local function type_of(object)
  local metatable = type(object) == "userdata" and debug.getmetatable(object)
  if not (metatable and rawget(metatable, "typeOf") and rawget(metatable, "release")) then return nil end
  local name = metatable.type(object)
  return rawequal(debug.getregistry()[name], metatable) and name or nil
end

---@param object any
---@return boolean
local function is_released(object) return tostring(object):find ": NULL$" ~= nil end

-- By reference. An object waits in a named channel, its box, where any thread can look. The message holds a tensor on
-- its memory, whose owner empties the box. LÖVE never frees a named channel, so the boxes are used again.

local free_boxes = {}

---@param box string
---@return any
local function channel_of(box) return require("love.thread").getChannel("holdall's box " .. box) end

---@param object any a Data or a Channel
---@return table
local function lend(object)
  local box
  local owner = newproxy(true)
  getmetatable(owner).__gc = function()
    if not box then return end
    channel_of(box):clear()
    free_boxes[#free_boxes + 1] = box
  end
  local start, size = host.extent_of(object)
  local bytes = lazy("holdall.ffi").wrap(start or require("ffi").cast("void *", 0), "uint8", { size or 0 }, owner)
  box = table.remove(free_boxes) or ("%d"):format(core.locate(bytes))
  channel_of(box):push(object)
  return { type = object:type(), bytes = bytes, box = box }
end

-- By value, where a message's storages are copied.

---@type table<string, fun(state: table): any>
local COPIERS = {
  ByteData = function(state) return require("love.data").newByteData(state.bytes:count()) end,
  ImageData = function(state) return require("love.image").newImageData(state.width, state.height, state.format) end,
}

---@param state table
---@return any
local function copy_of(state)
  local size = state.bytes:count()
  local is_plausible = state.type ~= "ImageData" or state.width * state.height <= size
  local copy = is_plausible and COPIERS[state.type](state)
  assert(copy and copy:getSize() == size and state.bytes:dtype() == "uint8" and state.bytes:is_contiguous())
  require("ffi").copy(copy:getFFIPointer(), state.bytes:data(), size)
  return copy
end

---@param state table from `describe`, or from untrusted input
---@return any
local function restore(state)
  if not (type(state) == "table" and core.is_tensor(state.bytes)) then errors.raise("corrupt", "%s is empty", NAME) end
  local storage = state.bytes:storage()
  local is_lent = storage:kind() == "foreign" and type(state.box) == "string"
  storage:release()
  if is_lent then
    local object = channel_of(state.box):peek()
    state.bytes:release()
    return object or errors.raise("expired", "the Lua state that sent %s has ended", NAME)
  end
  local is_made, copy = pcall(copy_of, state)
  return is_made and copy or errors.raise("corrupt", "%s does not fit its bytes, or cannot be copied", NAME)
end

---@param session table
---@param object any
---@return integer? tag, any, any
local function describe(session, object)
  local name, blocker = type_of(object), core.tags.blocker
  if not name then return nil end
  local what = "LÖVE's " .. name
  if is_released(object) then return blocker, what .. ", which was released", "release it only after it was sent" end
  if name ~= "Channel" and not object:typeOf "Data" then
    return blocker, what, "make it anew at the receiver, and leave it out with `omit`, or register hooks for it"
  elseif session.settings and session.settings.takes_snapshots then
    return blocker, what, "a worker process has no LÖVE, so use threads, or send a tensor"
  elseif (session.copies_storages or session.processes) and not COPIERS[name] then
    return blocker, what, "it cannot be copied, so send it to a thread, or leave it out with `omit`"
  end
  local state = lend(object)
  if session.copies_storages then state.box = nil end
  if name == "ImageData" then state.format, state.width, state.height = object:getFormat(), object:getDimensions() end
  return core.tags.restored, NAME, state
end

function love_objects.adapt()
  registry.register(NAME, {}, { save = error, restore = restore })
  host.describe = describe
  function host.extent_of(object)
    if type_of(object) and object:typeOf "Data" then return object:getFFIPointer(), object:getSize() end
  end
  function host.retain(object)
    local keeper = type_of(object) and require("love.thread").newChannel() or nil
    return keeper and keeper:push(object) and keeper
  end
end

return love_objects
