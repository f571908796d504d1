---@meta holdall.msgpack

---Plain MessagePack, to and from other languages.
---@class holdall.msgpack
---@field null lightuserdata nil inside an array or a map
---@field Extension table the metatable of what `ext` returns
---@field Map table the metatable that `map` sets
local msgpack = {}

---@class holdall.msgpack.Extension
---@field type integer from -128 to 127
---@field bytes string the payload

---The MessagePack bytes of plain data.
---@param value any
---@return string
function msgpack.encode(value) end

---The one value that the bytes hold. They may come from anyone.
---@param bytes string
---@return any
function msgpack.decode(bytes) end

---An extension value.
---@param type integer from -128 to 127
---@param bytes string
---@return holdall.msgpack.Extension
function msgpack.ext(type, bytes) end

---Marks a table as a map, even if it is empty or its keys are 1 to n.
---@param map table
---@return table map
function msgpack.map(map) end

return msgpack
