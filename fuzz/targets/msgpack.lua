-- holdall.msgpack, against msgpack-c.

local equality = require "fuzz.equality"
local ffi = require "ffi"
local harness = require "harness"
local host = require "fuzz.host"
local msgpack = require("holdall").msgpack
local properties = require "fuzz.properties"
local values = require "fuzz.values"

local target = { words = { "\xc7\1\1", "\xc8\0\1\1", "\xc9\0\0\0\1\1", "\xd6\xff", unpack(values.MESSAGEPACK_WORDS) } }

function target.seeds()
  local list = values.plain()
  list[#list + 1] = { msgpack.null, msgpack.ext(-1, "time"), msgpack.ext(5, "odd"), msgpack.map {}, msgpack.map { 1 } }
  list[#list + 1] = { [2LL ^ 62] = -2LL ^ 62, [{}] = 2ULL ^ 63 }
  return values.map(list, msgpack.encode)
end

local BOXES = { int64_t = ffi.typeof "int64_t[1]", uint64_t = ffi.typeof "uint64_t[1]" }

local function integer_of(node)
  local box = BOXES[node.kind]()
  ffi.copy(box, node.bytes, 8)
  local integer = box[0]
  if integer >= 2ULL ^ 63 and node.kind == "uint64_t" then return integer end
  integer = ffi.cast("int64_t", integer)
  return integer >= -2LL ^ 53 and integer <= 2LL ^ 53 and tonumber(integer) or integer
end

local value_of

local function map_of(node)
  local map, is_like_array = {}, true
  for i = 1, #node, 2 do
    local key = value_of(node[i])
    assert(key == key and type(map[key]) == "nil", "no table can hold this key")
    map[key] = value_of(node[i + 1])
    is_like_array = is_like_array and type(key) == "number" and key % 1 == 0 and key >= 1 and key <= #node / 2
  end
  return is_like_array and msgpack.map(map) or map
end

-- The Lua value that docs/foreign-formats.md promises for a node of msgpack-c's tree.
function value_of(node)
  if type(node) ~= "table" then return node end
  if node.kind == "nil" then return msgpack.null end
  if node.kind == "ext" then return msgpack.ext(node.type, node.bytes) end
  if node.kind == "map" then return map_of(node) end
  if node.kind ~= "array" then return integer_of(node) end
  local array = {}
  for i = 1, #node do array[i] = value_of(node[i]) end
  return array
end

local function check_accepted(bytes, value)
  local verdict, tree = host.unpack_with_msgpack_c(bytes)
  assert(verdict ~= "refused", "msgpack-c refuses what holdall accepts")
  if verdict ~= "accepted" then return end
  equality.check(value_of(tree), type(value) == "nil" and msgpack.null or value, "msgpack-c's value")
end

-- msgpack-c allocates for whatever count an array 32 or a map 32 claims, so it is spared the large ones.
local function check_refused(bytes, fault)
  if bytes:find "[\xdd\xdf]%z?[^%z]" or fault:find "number keys collide" then return end
  local verdict, tree = host.unpack_with_msgpack_c(bytes)
  if verdict == "accepted" then harness.raises(function() value_of(tree) end, "no table can hold this key") end
end

function target.test(bytes)
  local ok, value = properties.parse(msgpack.decode, bytes)
  if not ok then return check_refused(bytes, value) end
  check_accepted(bytes, value)
  local is_encoded, encoded = pcall(msgpack.encode, value)
  if not is_encoded then return harness.contains(encoded, "holdall: unsendable", "same integer") end
  check_accepted(encoded, value)
  equality.check(value, msgpack.decode(encoded), "encoded and decoded again")
end

return target
