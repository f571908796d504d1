-- Torch7's .t7 files, untrusted and without Torch7; and whatever else holdall.load must tell from them.

local holdall = require "holdall"
local loading = require "fuzz.loading"
local scratch = require "fuzz.scratch"
local t7_fixture = require "t7_fixture"
local values = require "fuzz.values"

local target = {}

target.words = {
  "\xff\xff\xff\x7f", "\xff\xff\xff\xff\xff\xff\xff\x7f", "\r\n", "nan", "-inf", "1e999", "9007199254740993",
}

local NAMES = {
  "V 1", "V 2", "torch.ByteStorage", "torch.HalfStorage", "torch.LongStorage", "torch.CudaStorage", "torch.ByteTensor",
  "torch.HalfTensor", "torch.LongTensor", "torch.CudaTensor", "tds.Hash", "tds.Vec", "tds.AtomicCounter", "nn.Linear",
  "nn.DataParallelTable", "nn.ModelParallelTable", "nn.GPU", "torch.Generator", "name", "id", "value",
}

for _, encoding in ipairs { "b64", "ascii" } do
  local f = t7_fixture.new(encoding)
  for tag = 0, 8 do table.insert(target.words, f.int(tag)) end
  for _, name in ipairs(NAMES) do table.insert(target.words, f.text(name)) end
end

-- What our own writer never writes: the other encodings, and classes with layouts of their own.
local function by_hand(f)
  local devices, fields = f.list(2, { f.number(1) }), f.table(4, { f.string "dimension", f.number(1) })
  return {
    f.list(1, { f.number(0.5), f.string "text", f.boolean(true), f.reference(3, 1) }),
    f.list(1, { f.vector(2, "Long", { 1, 2 }), f.vector(4, "Byte", { 3 }), f.vector(6, "Cuda", { 4 }) }),
    f.tensor(1, "Float", { 2, 2 }, { 0, 1 }, 2, f.storage(2, "Float", { 1, 2, 3 })),
    f.closure(1, "\27LJ", { f.upvalue(3, "count", 1, f.number(2)) }),
    f.object(1, "tds.Hash", f.long(1) .. f.string "key" .. f.number(1)),
    f.object(1, "tds.Vec", f.long(2) .. f.string "item" .. f.null),
    f.object(1, "tds.AtomicCounter", f.long(1)),
    f.object(1, "nn.DataParallelTable", devices .. fields, 3),
    f.object(1, "nn.ModelParallelTable", devices .. f.object(3, "nn.Linear", f.list(5, {})) .. fields, 2),
  }
end

function target.seeds()
  local list, matrix = values.plain(), values.matrix "float32"
  local layer = { weight = matrix, row = matrix[2], all = matrix:storage() }
  list[#list + 1] = setmetatable(layer, { __typename = "nn.Linear" })
  list[#list + 1] = { holdall.tensor("int16", { 0 }), values.matrix "float16", values.functions()[2] }
  local seeds = values.map(list, function(value) return scratch.saved(".t7", value) end)
  for _, encoding in ipairs { "b64", "b32", "ascii" } do
    for _, bytes in ipairs(by_hand(t7_fixture.new(encoding))) do seeds[#seeds + 1] = bytes end
  end
  return seeds
end

function target.test(bytes)
  local ok, value = loading.test(bytes)
  if not ok then return end
  -- The writer refuses some of what the reader takes, and must spell out a view that runs backwards, however large.
  local is_same, fault = pcall(loading.check_round_trip, ".t7", value)
  assert(is_same or fault:find "^holdall: unsendable" or fault:find "^holdall: too_large: .* would take", fault)
end

return target
