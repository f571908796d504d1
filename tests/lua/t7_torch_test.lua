-- Torch7 itself is the other side here.

local harness = require "harness"
local holdall = require "holdall"
local equal, same, raises = harness.equal, harness.same, harness.raises

local function test(name, body)
  harness.test(name, function()
    local has_torch, torch = pcall(require, "torch")
    if not has_torch then harness.skip "Torch7 is not installed" end
    body(torch, harness.temporary_path ".t7")
  end)
end

local function need(name)
  local found, module = pcall(require, name)
  return found and module or harness.skip(name .. " is not installed")
end

local AS_TORCH = { trusted = true, tensors = "torch" }

test("torch7_reads_what_we_write", function(torch, path)
  local matrix, offset = holdall.totensor { { 1, 2, 3 }, { 4, 5, 6 } }, 10
  local value = { transposed = matrix:transpose(1, 2), row = matrix[2], empty = holdall.tensor("uint8", { 0 }) }
  for _, dtype in ipairs { "uint8", "int8", "int16", "int32", "int64", "float16", "float32" } do
    value[#value + 1] = holdall.totensor({ 1, 2 }, dtype)
  end
  value.self, value.add = value, function(x) return x + offset end
  holdall.save(path, value)
  local back = torch.load(path)
  back.row[1] = 40
  same(back.transposed:totable(), { { 1, 40 }, { 2, 5 }, { 3, 6 } })
  for _, tensor in ipairs(back) do same(tensor:double():totable(), { 1, 2 }) end
  same({ #back, back.empty:dim(), back.self == back, back.add(1) }, { 7, 0, true, 11 })
end)

test("we_read_what_torch7_writes_in_every_mode", function(torch, path)
  local longs = torch.LongTensor { { 1, -2 }, { 3, 4 } }
  local value = {
    longs:t(), longs[2], torch.FloatTensor { 0.1 }, torch.CharTensor { 10, -1 }, torch.Tensor(), "", "a\n",
  }
  for _, prepare in ipairs {
    function(file) file:binary() end, function(file) file:ascii() end, function(file) file:binary():longSize(4) end,
    function(file) file:binary():referenced(false) end,
  } do
    local file = torch.DiskFile(path, "w")
    prepare(file)
    file:writeObject(value)
    file:close()
    local back = holdall.load(path)
    for i = 1, 5 do back[i] = holdall.tensor("float64", back[i]:shape()):copy(back[i]):totable() end
    same(back, { { { 1, 3 }, { -2, 4 } }, { 3, 4 }, { value[3][1] }, { 10, -1 }, {}, "", "a\n" })
  end
end)

test("a_model_still_works_after_passing_through_tables", function(torch, path)
  local nn = need "nn"
  local model, x = nn.Sequential():add(nn.WeightNorm(nn.Linear(3, 2))):add(nn.Tanh()), torch.rand(3)
  local expected = model:forward(x):totable()
  holdall.save(path, model)
  local tables = holdall.load(path)
  equal(tables.forward, nil)
  holdall.save(path, tables)
  same(torch.load(path):forward(x):totable(), expected)
  same(holdall.load(path, AS_TORCH):forward(x):totable(), expected)
  raises(function() holdall.load(path, { trusted = true }) end, "nn.WeightNorm", 'tensors = "torch"')
end)

test("a_random_generator_goes_on_after_passing_through_a_table", function(torch, path)
  local generator = torch.Generator()
  torch.random(generator)
  torch.save(path, { generator, "next" })
  holdall.save(path, holdall.load(path, AS_TORCH))
  local back = torch.load(path)
  same({ torch.random(back[1]), back[2] }, { torch.random(generator), "next" })
end)

test("torch_tensors_keep_their_aliasing_both_ways", function(torch, path)
  local matrix = torch.range(1, 4):view(2, 2)
  holdall.save(path, { matrix, matrix[2], matrix:storage() })
  local back = holdall.load(path, { tensors = "torch" })
  back[2][1] = 30
  same({ back[1]:totable(), back[3]:totable() }, { { { 1, 2 }, { 30, 4 } }, { 1, 2, 30, 4 } })
end)

test("torch_tensors_pass_through_npy_and_safetensors", function(torch)
  local tensor, npy, safetensors = torch.IntTensor { { 1, 2 } }:t(), harness.temporary_path ".npy",
    harness.temporary_path ".safetensors"
  holdall.save(npy, tensor)
  holdall.save(safetensors, { x = tensor })
  assert(holdall.load(npy, AS_TORCH):equal(tensor) and holdall.load(safetensors, AS_TORCH).x:equal(tensor))
end)

test("hooks_run_only_for_a_trusted_file", function(torch, path)
  local Packed = torch.class("Packed", {})
  function Packed:write(file)
    file:writeInt(self.size)
    file:writeDouble(torch.DoubleStorage { 1, 2 })
    file:writeBool(true)
  end
  function Packed:read(file, version)
    self.size, self.pair, self.flag = file:readInt(), file:readDouble(2):totable(), file:readBool()
    self.version = version
  end
  holdall.save(path, setmetatable({ size = 70 }, torch.getmetatable "Packed"))
  local expected = { size = 70, pair = { 1, 2 }, flag = true, version = 1 }
  same(torch.load(path), expected)
  same(holdall.load(path, { trusted = true }), expected)
  raises(function() holdall.load(path) end, "holdall: incompatible: ", "Packed", "trusted = true")
end)

test("a_refusal_lets_a_hook_put_its_object_together_again", function(_, path)
  local nn = need "nn"
  local layer = nn.WeightNorm(nn.Linear(2, 2))
  layer.log = io.stdout
  raises(function() holdall.save(path, layer) end, "a userdata at value.log;")
  assert(layer.modules[1].weight)
end)

test("tds_containers_go_both_ways", function(torch, path)
  local tds = need "tds"
  holdall.save(path, tds.Hash { list = tds.Vec { 1, "two" } })
  same(holdall.load(path), { list = { 1, "two" } })
  holdall.save(path, holdall.load(path))
  equal(torch.load(path).list[2], "two")
  equal(torch.typename(holdall.load(path, AS_TORCH).list), "tds.Vec")
end)
