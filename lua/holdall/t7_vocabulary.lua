-- The tags and class names of Torch7's serialization.

local vocabulary = {}

vocabulary.TAG = {
  NIL = 0, NUMBER = 1, STRING = 2, TABLE = 3, OBJECT = 4, BOOLEAN = 5,
  UNSHARED_FUNCTION = 6, -- no index; upvalues are a list of values
  OLD_FUNCTION = 7, -- upvalues are a list of values
  FUNCTION = 8, -- upvalues are a list of { name, id, value }
}

---The word for each dtype in the names of classes and of a file's methods.
vocabulary.TYPE_NAMES = {
  uint8 = "Byte", int8 = "Char", int16 = "Short", int32 = "Int", int64 = "Long", float16 = "Half", float32 = "Float",
  float64 = "Double",
}

---The dtype of each class of tensor, and of storage. Those of cutorch are written like the host's.
---@type table<string, string>, table<string, string>
vocabulary.TENSORS, vocabulary.STORAGES = {}, {}

local function add_classes(word, dtype)
  vocabulary.TENSORS["torch." .. word .. "Tensor"] = dtype
  vocabulary.STORAGES["torch." .. word .. "Storage"] = dtype
end

for dtype, word in pairs(vocabulary.TYPE_NAMES) do
  add_classes(word, dtype)
  add_classes("Cuda" .. word, dtype)
end
add_classes("Cuda", "float32")

local SCHEMES = {
  ["tds.Hash"] = "pairs", -- a long, and that many keys and values
  tds_hash = "pairs",
  ["tds.Vec"] = "items", -- a long, and that many values
  ["tds.AtomicCounter"] = "counter", -- a long
  ["nn.GPU"] = "device", -- { _type, device }, and the fields
  ["torch.Generator"] = "generator", -- the bytes of a C struct
  torchnet = "nothing", -- the package itself
}

local SCHEMES_FROM_VERSION_2 = {
  ["nn.DataParallelTable"] = "replicas", -- gpuAssignments, and the fields
  ["nn.ModelParallelTable"] = "branches", -- gpuAssignments, a module for each, and the other fields
}

---How a class lays out its state. Most write one table of fields.
---@param name string
---@param version number
---@return string
function vocabulary.scheme(name, version)
  return SCHEMES[name] or (version >= 2 and SCHEMES_FROM_VERSION_2[name]) or "fields"
end

---Where a long has 8 bytes.
vocabulary.GENERATOR_SIZE = 5048

---The class's hook for "read" or "write", found as Torch7 finds it.
---@param class table
---@param verb string
---@return function?
function vocabulary.hook(class, verb)
  local hook = class["__" .. verb] or class[verb]
  return type(hook) == "function" and hook or nil
end

---Hooks call back into the reader or writer, so their nesting, unlike that of tables, takes the Lua stack.
vocabulary.MAX_NESTED_HOOKS = 500

return vocabulary
