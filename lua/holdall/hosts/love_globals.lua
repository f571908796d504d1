-- A game defines itself in globals, which its modules use as they load: `Class = require "class"`, `TILE = 16`,
-- `Player = Class()`. A job brings only those that its own code names, so a worker fetches such a definition when it
-- first misses one. The game's variables are left out, as a copy would soon be stale.
---@diagnostic disable: duplicate-set-field

local core = require "holdall.core"
local host = require "holdall.host"
local kinds = require "holdall.names.kinds"
local standard = require "holdall.standard"

local love_globals = {}

require "holdall.interpreted"()

---@param object any
---@return any
local function refuse_memory(object)
  assert(not (core.is_tensor(object) or host.extent_of(object)), "a write to a copy would be lost")
  return object
end

local pack = core.packer({ globals = "receiver", max_bytes = 2 ^ 20, replace = refuse_memory }, { is_pooled = true })

---@type table<any, any> as they were last seen
local values = setmetatable({}, { __mode = "v" })

---@param name any
---@param value any
---@return boolean
local function is_definition(name, value)
  if type(name) ~= "string" or name == "love" or standard.owns_global(name, value) then return false end
  if type(value) == "function" or kinds.is_constant(name) then return true end
  if type(value) ~= "table" then return false end
  for _, module in next, package.loaded do
    if rawequal(module, value) then return true end
  end
  return kinds.is_class(value) or kinds.has_only_functions(value)
end

---Whether a definition was made or replaced since the last call.
---@return boolean
function love_globals.have_changed()
  local is_changed = false
  for name, value in next, _G do
    is_changed = is_changed or (not rawequal(values[name], value) and is_definition(name, value))
    values[name] = value
  end
  return is_changed
end

---The modules that return nothing and assign globals, by those globals; and the modules that were read for that.
---@type table<string, string>, table<string, true>
local makers, is_scanned = {}, {}

---@param module string
local function scan(module)
  is_scanned[module] = true
  local file = host.file_of(module)
  local is_read, chunk = pcall(require("love.filesystem").load, file)
  if not (is_read and chunk) then return end
  local _, assigns = core.scan_globals(standard.dump(chunk))
  for name in next, assigns do makers[name] = module end
end

---@return table<string, { encoded: string, maker: string? }> each definition that can be sent
function love_globals.encode()
  local found, definitions = {}, {}
  for name, value in next, _G do
    if is_definition(name, value) then found[name] = value end
  end
  for name, module in next, package.loaded do
    if module == true and type(name) == "string" and not is_scanned[name] then scan(name) end
  end
  for name, value in next, found do
    local is_sendable, message = pcall(pack, nil, value)
    if is_sendable then
      definitions[name] = { encoded = core.string_of(message), maker = makers[name] }
      message:release()
    end
  end
  return definitions
end

---In a worker. A definition may go by way of the very module that is loading and asks for it, as a class does through
---its subclass. Then only its maker can give it.
function love_globals.follow()
  local definitions, is_pending = {}, {}
  function host.news() return definitions end
  function host.on_news(news) definitions = news or definitions end
  setmetatable(_G, { __index = function(globals, name)
    local definition = definitions[name]
    if not definition then return nil end
    if not is_pending[name] then
      is_pending[name] = true
      local ok, result = pcall(core.decode, definition.encoded, { trusted = true })
      is_pending[name] = nil
      if ok then return rawget(rawset(globals, name, result[1]), name) end
      if not tostring(result):find "loop or previous error loading module" then error(result, 0) end
    end
    if definition.maker and package.loaded[definition.maker] == nil then require(definition.maker) end
    return rawget(globals, name)
  end })
end

return love_globals
