-- Instances of Torch7's classes, their hooks, and the classes themselves.

local harness = require "harness"
local holdall = require "holdall"
local torch_harness = require "torch_harness"

local test, test_real = torch_harness.needing_or_doubling(), torch_harness.needing()
local test_nn, test_tds = torch_harness.needing "nn", torch_harness.needing "tds"
local equal, same, raises = harness.equal, harness.same, harness.raises
local torch = package.loaded.torch

local function copied(value) return holdall.decode(holdall.encode(value), { trusted = true }) end

local function in_new_worker(job, ...)
  local pool = holdall.pool { workers = 1 }
  assert(pool:submit(function() return not package.loaded.torch end):wait())
  local result = pool:submit(job, ...):wait()
  pool:close()
  return result
end

local function class(name, parent)
  local holder = {}
  local made = parent and torch.class(name, parent, holder) or torch.class(name, holder)
  return made, select(2, next(holder))
end

test_nn("a_model_with_weight_norm_gives_the_same_output_in_a_worker_without_nn", function()
  local nn = require "nn"
  local model = nn.Sequential():add(nn.WeightNorm(nn.Linear(200, 100))):add(nn.BatchNormalization(100)):add(nn.Tanh())
  local input, weight = torch.randn(3, 200), model.modules[1].weight
  local expected = model:forward(input):clone()
  equal(in_new_worker(function() return model:forward(input):clone() end):dist(expected), 0)
  equal(copied(model):forward(input):dist(expected), 0)
  assert(rawequal(model.modules[1].modules[1].weight, weight))
  harness.at_most(#holdall.encode(model), #torch.serialize(model), "the size with the weights that the hook takes out")
end)

test_nn("flattened_parameters_still_drive_the_model_in_a_worker_without_nn", function()
  local nn = require "nn"
  local model = nn.Sequential():add(nn.Linear(4, 3)):add(nn.ReLU()):add(nn.Linear(3, 2))
  local parameters, input = model:getParameters(), torch.randn(4)
  local outputs = in_new_worker(function(bytes)
    local copy = holdall.decode(bytes, { trusted = true })
    local before = copy.model:forward(input):clone()
    copy.parameters:zero()
    return { before, copy.model:forward(torch.ones(50, 4)):abs():sum() }
  end, holdall.encode { model = model, parameters = parameters })
  equal(outputs[1]:dist(model:forward(input)), 0)
  equal(outputs[2], 0)
  equal(in_new_worker(function() return model:forward(input):clone() end):dist(outputs[1]), 0)
end)

test_nn("a_layer_that_the_script_defined_travels_with_its_instance", function()
  local nn = require "nn"
  local Scale, parent = torch.class("nn.ScaleForTest", "nn.Module")
  function Scale:__init(factor)
    parent.__init(self)
    self.factor = factor
  end
  function Scale:updateOutput(input) return input * self.factor end
  function Scale:doubled() return nn.ScaleForTest(self.factor * 2) end
  local back = in_new_worker(function(layer) return layer:doubled() end, nn.ScaleForTest(3))
  equal(getmetatable(back), Scale)
  equal(back:forward(torch.ones(2)):sum(), 12)
  equal(in_new_worker(function(Linear) return torch.type(Linear(1, 1)) end, nn.Linear), "nn.Linear")
end)

test_nn("a_method_of_a_script_layer_may_refer_to_its_own_model", function()
  local nn = require "nn"
  local Peek, new = class("Peek", "nn.Module")
  local layer = new()
  local model = nn.Sequential():add(layer)
  function Peek:is_first() return rawequal(model.modules[1], self) end
  equal(in_new_worker(function() return layer:is_first() end), true)
  equal(in_new_worker(function() return model.modules[1]:is_first() end), true)
end)

test("a_script_class_keeps_its_parent_operators_and_constructor", function()
  local Base = class "Base"
  function Base:__init(n) self.n = n end
  function Base:__tostring__() return "number " .. self.n end
  local Derived, new = class("Derived", "Base")
  function Derived:__add__(other) return new(self.n + other.n) end
  same(in_new_worker(function(one) return { tostring(one + new(2)), rawget(_G, "Derived") } end, new(1)),
    { "number 3" })
  local add = Derived.__add__
  equal(getmetatable(copied(new(1))), Derived)
  equal(Derived.__add__, add)
end)

test("a_method_in_c_goes_by_the_name_of_its_class", function()
  local tensor = torch.ones(2)
  local add, new, fill = tensor.add, torch.FloatTensor().new, tensor:storage().fill
  same(copied { add, new, fill, print }, { add, new, fill, print })
  equal(in_new_worker(function() return add(tensor:clone(), 2):sum() + fill(tensor:storage(), 4)[1] end), 10)
  local Tensor, patched = torch.getmetatable "torch.DoubleTensor", io.lines(harness.temporary_file "")
  Tensor.patched = patched
  local bytes = holdall.encode(patched)
  Tensor.patched = nil
  raises(function() holdall.decode(bytes, { trusted = true }) end, "missing:", "torch.DoubleTensor has no 'patched'")
  raises(function() holdall.encode(patched) end, "holdall: unsendable: an iterator over the lines")
end)

test("a_worker_follows_changes_to_a_script_class", function()
  local Changing, new = class "Changing"
  local pool = holdall.pool { workers = 1 }
  for answer = 1, 2 do
    function Changing.answer() return answer end
    equal(pool:submit(function(object) return object:answer() end, new()):wait(), answer)
  end
  pool:close()
end)

test("hooks_write_objects_and_raw_data_and_read_gets_the_version", function()
  local Record, new = class "Record"
  Record.__version = 3
  local calls = 0
  function Record.write() error "__write goes first" end
  function Record:__write(file)
    calls = calls + 1
    file:writeInt(7)
    file:writeObject(nil)
    file:writeObject(self)
    file:writeString "line\n"
    file:writeDouble(torch.DoubleStorage { 1.5, 2.5 })
  end
  function Record:__read(file, version)
    self.read = { file:readInt(), file:readObject() == nil, rawequal(file:readObject(), self), file:readString "*l" }
    self.rest = { file:readDouble(), file:readDouble(), version }
  end
  local record = new()
  local back = copied { record, record }
  same({ back[1].read, back[2].rest, calls }, { { 7, true, true, "line" }, { 1.5, 2.5, 3 }, 1 })
end)

test_nn("read_gets_the_version_of_the_sender_and_paths_name_the_fields", function()
  local nn = require "nn"
  local layer, Norm = nn.BatchNormalization(2), nn.BatchNormalization
  local bytes, read, version, seen = holdall.encode(layer), Norm.read, Norm.__version, nil
  Norm.__version, Norm.read = version + 1, function(_, _, sent) seen = sent end
  holdall.decode(bytes, { trusted = true })
  Norm.__version, Norm.read = version, read
  equal(seen, version)
  layer.task = newproxy()
  raises(function() holdall.encode(nn.Sequential():add(layer)) end, "a userdata at value.modules[1].task")
end)

test_real("hooks_in_c_get_a_real_file", function()
  local generator = torch.Generator()
  torch.manualSeed(generator, 5)
  local back = copied(generator)
  equal(torch.random(back), torch.random(generator))
end)

test("what_a_hook_takes_out_for_writing_stays_out", function()
  local Lean, new = class "Lean"
  function Lean:write(file)
    local log = self.parts.log
    self.parts.log = nil
    file:writeObject { parts = self.parts, shared = self.shared }
    self.parts.log = log
  end
  local lean = new()
  lean.parts, lean.shared = { log = newproxy(), size = 2 }, {}
  local back = copied { lean, lean.shared }
  same(back[1].parts, { size = 2 })
  equal(back[1].shared, back[2])
end)

test("a_long_chain_of_objects_with_hooks_travels", function()
  local Link, new = class "Link"
  function Link:write(file) file:writeObject { next = self.next } end
  local head
  for _ = 1, 20000 do
    local link = new()
    link.next, head = head, link
  end
  local length, link = 0, copied(head)
  while link do length, link = length + 1, link.next end
  equal(length, 20000)
end)

test("no_field_is_dropped_and_no_error_passes_through_a_hook", function()
  local _, new_plain = class "Plain"
  local plain = new_plain()
  plain.task = newproxy()
  raises(function() holdall.encode(plain) end, "holdall: unsendable:", "value.task")

  local Careful, new = class "Careful"
  function Careful:write(file)
    self.is_writing = true
    file:writeObject { inner = self.inner }
    self.is_writing = false
  end
  local Broken, new_broken = class "Broken"
  function Broken.write() error("no way", 0) end
  local careful = new()
  careful.inner = new_broken()
  raises(function() holdall.encode(careful) end, "unsendable: a Broken whose write hook failed (no way)", "inner")
  equal(careful.is_writing, false)
  equal(#holdall.audit(careful).blockers, 1)
  raises(function() holdall.encode { torch.MemoryFile() } end, "holdall: unsendable: a torch.MemoryFile at value[1]")
end)

test("a_class_that_reads_what_was_not_written_or_too_early_is_incompatible", function()
  local Greedy, new = class "Greedy"
  function Greedy.read(_, file) return file:readObject(), file:readObject() end
  local greedy = new()
  raises(function() copied(greedy) end, "holdall: incompatible: the read hook of Greedy reads more objects")
  function Greedy.__factory(file) return file:readObject() end
  raises(function() copied(greedy) end, "holdall: incompatible: the factory of a Torch7 class reads from its file")
end)

test("no_hook_runs_on_untrusted_input", function()
  local Watched, new = class "Watched"
  function Watched.read() error "the hook ran" end
  raises(function() holdall.decode(holdall.encode(new())) end, "holdall: untrusted:")
  raises(function() copied(new()) end, "the hook ran")
end)

test("the_receiver_requires_the_package_of_a_class_or_says_that_it_is_missing", function()
  local folder = harness.temporary_path()
  harness.shell("mkdir " .. folder)
  harness.write_file(folder .. "/shapes.lua", [[
    local shapes = {}
    local Square = torch.class("geometry.Square", shapes)
    function Square:area() return self.side ^ 2 end
    return shapes]])
  local path = package.path
  package.path = folder .. "/?.lua;" .. path
  local square = require("shapes").Square()
  square.side = 3
  local file = harness.temporary_file(holdall.encode(square))
  package.path = path
  local reader = [[
    package.path = arg[2] .. "/?.lua;" .. package.path
    local bytes = io.open(arg[1]):read "*a"
    print(pcall(function() return require("holdall").decode(bytes, { trusted = true }):area() end))]]
  equal(torch_harness.run(reader, file, folder), "true\t9\n")
  harness.contains(torch_harness.run(reader, file, "nowhere"),
    "holdall: missing: the Torch7 class geometry.Square, from shapes")
end)

test_tds("tds_containers_are_copied_by_encode_and_shared_by_a_pool", function()
  local tds = require "tds"
  local hash = tds.Hash { list = tds.Vec { 1, "two" }, tensor = torch.ones(2) }
  local copy = copied(hash)
  copy.list[1] = 5
  same({ hash.list[1], copy.list[2], copy.tensor:sum() }, { 1, "two", 2 })
  in_new_worker(function() hash.list[1] = 6 end)
  equal(hash.list[1], 6)
  local message = holdall.share(tds.Vec { 8 })
  for _ = 1, 2 do
    collectgarbage()
    equal(holdall.decode(message, { tensors = "torch" })[1], 8)
  end
end)

test_tds("a_constructor_of_tds_arrives_in_a_worker_without_tds", function()
  local Hash = require("tds").Hash
  equal(in_new_worker(function() return #Hash { a = 1 } end), 1)
end)

test_nn("the_receiver_requires_the_package_that_gave_a_class_its_hooks", function()
  require "nn"
  equal(in_new_worker(function(timer) return torch.type(timer) end, torch.Timer()), "torch.Timer")
end)

torch_harness.needing "torchnet"("a_torchnet_dataset_on_disk_opens_its_file_again", function()
  local tnt = require "torchnet"
  local files = { indexfilename = harness.temporary_path(), datafilename = harness.temporary_path() }
  local writer = tnt.IndexedDatasetWriter(files.indexfilename, files.datafilename, "double")
  writer:add(torch.range(1, 4))
  writer:close()
  equal(in_new_worker(function(reader) return reader:get(1):sum() end, tnt.IndexedDatasetReader(files)), 10)
end)

test("a_definition_that_is_no_table_is_corrupt_to_load_and_to_verify", function()
  local wire = require "wire_fixture"
  local bytes = wire.seal(wire.form("torch_definition", { wire.string "Undefined", wire.NIL }))
  raises(function() holdall.decode(bytes, { trusted = true }) end, "holdall: corrupt: a definition that is no table")
  raises(function() require("holdall.files").verify(harness.temporary_file(bytes)) end, "a definition that is no table")
end)

test_nn("workers_share_a_models_parameters_and_have_their_own_buffers", function()
  local nn = require "nn"
  local model = nn.Sequential():add(nn.Linear(8, 64)):add(nn.Tanh()):add(nn.View(-1)):add(nn.Sum())
  local function predict(batch) return model:forward(batch):sum() end
  local batches, wanted = {}, {}
  for i = 1, 100 do
    batches[i] = torch.randn(i, 8)
    wanted[i] = predict(batches[i])
  end
  local pool, output = holdall.pool { workers = 2 }, model.modules[1].output:clone()
  same(pool:map(predict, batches), wanted)
  equal(model.modules[1].output:dist(output), 0)
  pool:submit(function() model.modules[1].weight:zero() end):wait()
  equal(model.modules[1].weight:norm(), 0)
  pool:close()
end)

test_real("workers_have_the_owners_default_tensor_type", function()
  equal(torch_harness.run [[
    require("torch").setdefaulttensortype "torch.FloatTensor"
    io.write(require("holdall").pool { workers = 1 }:submit(function() return torch.Tensor(1):type() end):wait())]],
    "torch.FloatTensor")
end)

test_nn("a_saved_model_loads_as_data_without_torch_or_trust", function()
  local nn, path = require "nn", harness.temporary_path()
  holdall.save(path, nn.Sequential():add(nn.Linear(3, 2)))
  equal(torch_harness.run([[
    local layer = require("holdall").load(arg[1]).modules[1]
    print(getmetatable(layer).__typename, layer.weight:shape()[2], package.loaded.torch)]], path),
    "nn.Linear\t3\tnil\n")
end)

test_tds("the_audit_warns_of_a_write_to_a_shared_container", function()
  local hash = require("tds").Hash()
  equal(holdall.audit(function(key) hash[key] = 1 end).warnings[1].kind, "shared_write")
  same(holdall.audit(function(key) return hash[key] end).warnings, {})
end)

test_tds("the_ffi_type_of_a_container_is_no_container", function()
  local ctype = require("ffi").typeof(require("tds").Hash())
  raises(function() holdall.share(ctype) end, "holdall: unsendable:", "FFI type")
end)
