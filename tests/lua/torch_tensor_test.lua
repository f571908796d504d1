-- Torch7's tensors and storages in messages, and `wrap` and `unwrap`.

local bridge = require "holdall.torch"
local harness = require "harness"
local holdall = require "holdall"
local torch_harness = require "torch_harness"

local test, test_real = torch_harness.needing_or_doubling(), torch_harness.needing()
local references = torch_harness.references
local equal, same, raises = harness.equal, harness.same, harness.raises
local torch = package.loaded.torch

local TYPES = {
  Byte = "uint8", Char = "int8", Short = "int16", Int = "int32", Long = "int64",
  Half = "float16", Float = "float32", Double = "float64",
}

local function copied(value) return holdall.decode(holdall.encode(value), { trusted = true }) end
local function shared(value) return holdall.decode(holdall.share(value)) end
local function storage_of(tensor) return torch.pointer(tensor:storage()) end

local function resizes(tensor)
  local storage = tensor:storage()
  return (pcall(storage.resize, storage, storage:size() + 1000))
end

test("tensors_and_storages_of_every_type_come_back_as_such", function()
  for name, dtype in pairs(TYPES) do
    local tensor = torch[name .. "Tensor"](2, 3, 4):copy(torch.range(1, 24)):transpose(1, 3):narrow(2, 2, 2)
    for _, trip in ipairs { copied, shared } do
      local back = trip { tensor, tensor:storage() }
      equal(torch.type(back[1]), "torch." .. name .. "Tensor")
      equal(torch.type(back[2]), "torch." .. name .. "Storage")
      same(back[1]:double():totable(), tensor:double():totable())
      equal(storage_of(back[1]), torch.pointer(back[2]))
    end
    equal(holdall.decode(holdall.encode(tensor)):dtype(), dtype)
  end
end)

test("views_of_one_storage_remain_so_and_the_rest_is_left_out", function()
  local flat = torch.range(1, 100000)
  local views = { flat:narrow(1, 500, 6):view(2, 3), flat:narrow(1, 503, 6), flat:narrow(1, 9, 1):expand(4) }
  harness.at_most(#holdall.encode(views), 400)
  local back = copied(views)
  back[1][2][1] = -1
  equal(back[2][1], -1)
  equal(flat[503], 503)
  same(back[3]:totable(), { 9, 9, 9, 9 })
end)

test("empty_tensors_stay_empty_and_apart", function()
  for _, trip in ipairs { copied, shared } do
    local back = trip { torch.Tensor(), torch.Tensor(), torch.FloatStorage() }
    equal(back[1]:dim(), 0)
    equal(back[1]:storage(), nil)
    back[1]:resize(3):fill(1)
    back[2]:resize(3):fill(2)
    equal(back[1]:sum(), 3)
    equal(back[3]:resize(2):size(), 2)
  end
end)

test("sharing_retains_the_storage_and_copies_the_header", function()
  local tensor = torch.zeros(2, 3)
  local message = holdall.share(tensor)
  tensor:resize(6)
  local back = holdall.decode(message)
  equal(storage_of(back), storage_of(tensor))
  same(back:size():totable(), { 2, 3 })
end)

test("a_message_that_is_decoded_twice_or_never_neither_frees_nor_leaks", function()
  local tensor = torch.ones(10)
  for decodes = 0, 2 do
    local message = holdall.share { tensor, tensor:narrow(1, 2, 2) }
    for _ = 1, decodes do equal(holdall.decode(message)[1]:sum(), 10) end
    equal(references(tensor), 2)
    message:release()
    equal(references(tensor), 1)
  end
  local message = holdall.share(torch.ones(100000))
  collectgarbage()
  equal(holdall.decode(message):sum(), 100000)
end)

test("storages_stay_resizable_on_both_sides", function()
  for _, trip in ipairs { copied, shared } do
    local tensor = torch.range(1, 3)
    local back = trip(tensor)
    equal(back:resize(100000)[3], 3)
    equal(tensor:resize(200000)[3], 3)
  end
end)

test("a_storage_that_was_resized_after_sharing_arrives_as_it_is_now", function()
  local tensor = torch.ones(100000)
  local message = holdall.share(tensor)
  tensor:resize(4000000):fill(2)
  equal(holdall.decode(message):sum(), 200000)
  local view = holdall.decode(message, { tensors = "holdall" })
  equal(view:get(100000), 2)
  assert(not resizes(tensor))
  view:release()
  tensor:storage():resize(10)
  raises(function() holdall.decode(message) end, "holdall: expired:", "too short")
  raises(function() holdall.decode(message, { tensors = "holdall" }) end, "holdall: expired:", "too short")
  assert(resizes(tensor))
end)

test("a_resize_in_the_middle_of_encoding_does_no_harm", function()
  local tensor, trigger = torch.ones(100000), {}
  local function replace(object)
    if object == trigger then tensor:resize(4000000):fill(2) end
    return object
  end
  local bytes = holdall.encode({ tensor, trigger }, { replace = replace })
  equal(holdall.decode(bytes, { tensors = "torch" })[1]:sum(), 100000)
end)

test("a_tensor_that_overruns_its_storage_is_unsendable", function()
  local tensor = torch.ones(10)
  tensor:storage():resize(5)
  raises(function() holdall.encode { x = tensor } end, "holdall: unsendable:", "outside its storage", "value.x")
  raises(function() bridge.wrap(tensor) end, "bad argument #1 to 'wrap'", "outside its storage")
end)

test("our_tensors_become_torch_tensors_on_request", function()
  local ours = holdall.totensor { { 1, 2 }, { 3, 4 } }
  local bytes = holdall.encode { ours, ours:transpose(1, 2), holdall.tensor("int32", {}) }
  local back = holdall.decode(bytes, { tensors = "torch" })
  same(back[2]:totable(), { { 1, 3 }, { 2, 4 } })
  equal(storage_of(back[1]), storage_of(back[2]))
  same(back[3]:totable(), { 0 })
  assert(resizes(back[1]))
  raises(function() holdall.decode(holdall.encode(holdall.tensor("uint16", { 1 })), { tensors = "torch" }) end,
    "holdall: incompatible:", "uint16")
end)

test("a_mapped_file_gives_writable_torch_tensors", function()
  local path, flat = harness.temporary_path(), torch.range(1, 6)
  holdall.save(path, { flat, flat:view(2, 3) })
  local back = holdall.load(path, { trusted = true, mmap = true })
  back[1]:fill(7)
  equal(back[2]:sum(), 42)
  equal(holdall.load(path, { trusted = true })[1]:sum(), 21)
  raises(function() bridge.unwrap(holdall.load(path, { mmap = true })[1]) end, "to 'unwrap'", "read-only")
end)

test("foreign_formats_take_torch_tensors", function()
  local tensor = torch.range(1, 6):view(3, 2):t()
  for _, extension in ipairs { ".npy", ".t7" } do
    local path = harness.temporary_path(extension)
    holdall.save(path, tensor)
    same(holdall.load(path):totable(), tensor:totable())
  end
end)

test("an_appender_takes_torch_tensors_and_keeps_none", function()
  local path, rows = harness.temporary_path(), torch.range(1, 6):view(3, 2):t()
  local appender = holdall.appender(path, "float64", { 3 })
  collectgarbage()
  appender:add(rows)
  equal(rows:cdata().storage.refcount, references(rows))
  appender:close()
  same(holdall.load(path):totable(), rows:totable())
end)

test_real("a_storage_that_torch_mapped_or_took_from_another_travels", function()
  local mapped, whole = torch.ByteStorage(harness.temporary_file "abc"), torch.ByteStorage { 1, 2, 3 }
  local part = torch.ByteStorage(whole, 2, 2)
  for _, trip in ipairs { copied, shared } do
    local back = trip { mapped, part }
    same({ back[1]:string(), back[2]:totable() }, { "abc", { 2, 3 } })
  end
end)

test("wrap_shares_elements_and_outlives_the_torch_tensor", function()
  local tensor = torch.range(1, 6):view(2, 3)
  local view = bridge.wrap(tensor:t())
  view:set(3, 1, -3)
  equal(tensor[1][3], -3)
  equal(storage_of(bridge.unwrap(view)), storage_of(tensor))
  equal(torch.type(bridge.unwrap(bridge.wrap(tensor:storage()))), "torch.DoubleStorage")
  tensor = nil -- luacheck: ignore
  collectgarbage()
  same(view:totable(), { { 1, 4 }, { 2, 5 }, { -3, 6 } })
end)

test("unwrap_shares_elements_and_outlives_our_tensor", function()
  local ours = holdall.totensor({ { 1, 2 }, { 3, 4 } }, "float32")
  local tensor, row = bridge.unwrap(ours), bridge.unwrap(ours[2])
  row[1] = 9
  equal(ours:get(2, 1), 9)
  equal(storage_of(tensor), storage_of(row))
  ours:release()
  collectgarbage()
  equal(tensor:sum(), 16)
end)

test("a_storage_refuses_to_resize_while_a_view_of_ours_exists_and_only_then", function()
  local tensor = torch.ones(4)
  local view = bridge.wrap(tensor)
  local part = view:narrow(1, 1, 2)
  raises(function() tensor:storage():resize(100) end, "not resizable while a holdall tensor views it")
  holdall.encode(tensor)
  holdall.audit(tensor)
  holdall.save(harness.temporary_path(), tensor)
  view:release()
  assert(not resizes(tensor))
  part:release()
  assert(resizes(tensor))

  local ours = holdall.tensor("float64", { 4 })
  tensor = bridge.unwrap(ours)
  assert(not resizes(tensor))
  ours:release()
  assert(resizes(tensor))
end)

test("a_tensor_and_its_wrapper_still_alias_in_a_copy", function()
  local tensor, ours = torch.ones(4), holdall.tensor("float64", { 4 })
  local back = copied { tensor, bridge.wrap(tensor), bridge.unwrap(ours), ours }
  back[1]:fill(5)
  back[3]:fill(6)
  same({ back[2]:get(1), back[4]:get(1) }, { 5, 6 })
end)

test("wrap_and_unwrap_name_a_wrong_argument", function()
  raises(function() bridge.wrap {} end, "bad argument #1 to 'wrap'", "got table")
  raises(function() bridge.unwrap(torch.ones(1)) end, "bad argument #1 to 'unwrap'", "tensor expected")
end)

test("the_audit_names_the_upvalue_and_a_pool_copies_nothing", function()
  local ext_resource = torch.DoubleTensor(60000, 784)
  local function job()
    ext_resource[60000][784] = 7
    return tostring(ext_resource:data())
  end
  harness.contains(tostring(holdall.audit(job)), "358.9 MiB", "upvalue ext_resource", "60000x784")
  local pool = holdall.pool { workers = 1, max_bytes = 4096 }
  equal(pool:submit(job):wait(), tostring(ext_resource:data()))
  equal(ext_resource[60000][784], 7)
  pool:close()
  equal(references(ext_resource), 1)
end)

test("why_finds_the_other_tensors_on_a_storage", function()
  local batch = torch.ones(100)
  rawset(_G, "kept_row", batch:narrow(1, 1, 2))
  local answer = tostring(holdall.why(batch))
  rawset(_G, "kept_row", nil)
  harness.contains(answer, "kept_row")
end)

test("results_of_a_pool_count_as_pressure_on_the_collector", function()
  local pool, alive, most = holdall.pool { workers = 1 }, setmetatable({}, { __mode = "k" }), 0
  for _ = 1, 60 do
    alive[pool:submit(function() return require("torch").ByteTensor(50e6) end):wait()] = true
    local count = 0
    for _ in pairs(alive) do count = count + 1 end
    most = math.max(most, count)
  end
  pool:close()
  harness.at_most(most, 6, "the number of uncollected results")
end)

test("another_process_gets_a_torch_tensor", function()
  local ours = holdall.tensor("float64", { 2 }, { shared = true })
  local message = holdall.share({ torch.range(1, 3), bridge.unwrap(ours) }, { processes = true })
  equal(torch_harness.run([[
    local tensors = require("holdall").decode(..., { trusted = true })
    tensors[2]:fill(4)
    print(tensors[1]:mul(2):sum())]], message:handle()), "12\n")
  equal(ours:get(2), 4)
  message:release()
end)

harness.test("torch_tensors_are_missing_where_torch_is", function()
  harness.contains(torch_harness.run [[
    local holdall = require "holdall"
    package.preload.torch = function() error("not here", 0) end
    print(pcall(holdall.decode, holdall.encode(holdall.tensor("int8", { 1 })), { tensors = "torch" }))]],
    "holdall: missing: Torch7 cannot be loaded (not here)")
end)

test("small_storages_of_a_mapped_file_are_copied_within_max_bytes", function()
  local rows = {}
  for i = 1, 100 do rows["row" .. i] = holdall.tensor("uint8", { 4000 }) end
  for _, extension in ipairs { ".holdall", ".safetensors", ".t7" } do
    local path = harness.temporary_path(extension)
    holdall.save(path, rows)
    local function load(kind, limit) return holdall.load(path, { mmap = true, tensors = kind, max_bytes = limit }) end
    equal(load("holdall", 300000).row1:count(), 4000)
    raises(function() load("torch", 300000) end, "holdall: too_large: ", "max_bytes")
    equal(bridge.wrap(load("torch", 700000).row1):count(), 4000)
  end
end)

test("a_mapped_file_is_not_copied_and_takes_writes_privately", function()
  local path = harness.temporary_path()
  holdall.save(path, holdall.tensor("float32", { 100000 }):fill(1))
  local options = { mmap = true, tensors = "torch", max_bytes = 10000 }
  local tensor, other = holdall.load(path, options), holdall.load(path, options)
  bridge.wrap(tensor):set(1, 5)
  same({ bridge.wrap(tensor):get(1), bridge.wrap(other):get(1), holdall.load(path):get(1) }, { 5, 1, 1 })
  -- A page that was never written is still the file's own.
  local file = assert(io.open(path, "r+b"))
  assert(file:seek("set", 64 + 4 * 50000) and file:write "\0\0\0\0" and file:close())
  equal(bridge.wrap(tensor):get(50001), 0)
end)
