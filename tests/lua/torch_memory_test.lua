-- The memory tools on Torch7's storages, none of which passes through holdall.

local harness = require "harness"
local holdall = require "holdall"
local torch_harness = require "torch_harness"
local equal, same, contains = harness.equal, harness.same, harness.contains
local test, test_with_nn = torch_harness.needing_or_doubling(), torch_harness.needing "nn"
local _, torch = pcall(require, "torch")

local function find(bytes)
  for _, storage in ipairs(holdall.census().storages) do
    if storage.bytes == bytes then return storage end
  end
end

-- As a C function that forgets to free a storage.
local function add_references(tensor, count)
  local storage = tensor:cdata().storage
  storage.refcount = storage.refcount + count
end

test("a_storage_counts_once_with_its_type_shape_and_holder", function()
  _G.batch = { images = torch.FloatTensor(11, 100) }
  _G.batch.more = { _G.batch.images:narrow(1, 1, 2), _G.batch.images:storage() }
  local storage, snapshot = find(4400), holdall.snapshot(_G.batch)
  _G.batch = nil
  same(storage, { bytes = 4400, kind = "torch", description = "torch.FloatTensor[11x100]", state = "reachable",
    path = "_G.batch.images", outside = false })
  equal(snapshot.storage_bytes, 4400)
end)

test("a_storage_that_crossed_to_holdall_still_counts_once", function()
  local tensor = torch.FloatTensor(1200)
  local value = { tensor, holdall.share(tensor), require("holdall.torch").wrap(tensor) }
  equal(holdall.snapshot(value).storage_bytes, 4800)
  equal(holdall.why(tensor).outside, false)
end)

test("garbage_explains_a_reference_at_every_step_of_the_collector", function()
  harness.skip_unless_tuned "the portable path does not see garbage"
  local tensor = torch.FloatTensor(1300)
  collectgarbage()
  collectgarbage "stop"
  coroutine.wrap(function()
    for _ = 1, 50 do tensor:narrow(1, 1, 2):storage() end
    torch.FloatTensor(1301)
  end)()
  equal(find(5204).state, "waiting")
  repeat equal(find(5200).outside, false) until collectgarbage("step", 8)
  collectgarbage "restart"
end)

test("a_surplus_reference_is_reported", function()
  harness.skip_unless_tuned "the portable path does not see garbage"
  local tensor = torch.FloatTensor(1400)
  local leaks = holdall.leaks(function() add_references(tensor, 1) end)
  same({ #leaks, leaks[1].outside, holdall.why(tensor).outside, find(5600).outside }, { 1, true, true, true })
  for _, report in ipairs { leaks, holdall.why(tensor), holdall.census(), holdall.snapshot(tensor) } do
    contains(tostring(report), "more references than Lua explains")
  end
  add_references(tensor, -1)
  equal(holdall.why(tensor).outside, false)
end)

test("leaks_lists_a_kept_storage_but_not_a_replaced_one", function()
  local history = { torch.FloatTensor(100000) }
  equal(tostring(holdall.leaks(function() history[1] = torch.FloatTensor(100000) end)), "no leaks")
  local kept = holdall.leaks(function() history[2] = torch.FloatTensor(100000) end)
  same({ #kept, kept[1].bytes, kept.native_bytes, #history }, { 1, 400000, 0, 2 })
  contains(kept[1].path, "local history[2]")
end)

test("leaks_finds_a_lost_storage_in_the_c_heap", function()
  harness.skip_if_sanitized "leaks memory on purpose"
  local lost = holdall.leaks(function()
    for _ = 1, 10 do add_references(torch.FloatTensor(100000), 1) end
  end)
  same({ #lost, math.floor(lost.native_bytes / 1e5) }, { 0, 40 })
end)

test("only_the_first_filling_of_a_modules_field_is_no_leak", function()
  harness.skip_unless_tuned "the portable path takes a constant of the code for a new string"
  local Module = { __typename = "nn.Module" }
  local Layer = setmetatable({ __typename = "nn.Layer" }, Module)
  local layer = setmetatable({ output = torch.FloatTensor(), gradInput = {}, history = { 0 } }, Layer)
  local first = holdall.leaks(function()
    layer.output, layer.gradInput[1] = torch.FloatTensor(101), torch.FloatTensor(102)
    layer.noise, layer.history[1] = torch.FloatTensor(103), torch.FloatTensor(104)
  end)
  same({ #first, first[1].bytes }, { 1, 416 })
  equal(tostring(holdall.leaks(function() layer.scratch = torch.FloatTensor() end)), "no leaks")
  local second = holdall.leaks(function() layer.noise = torch.FloatTensor(105) end)
  same({ #second, second[1].bytes, getmetatable(layer) == Layer }, { 1, 420, true })
end)

test_with_nn("a_training_step_is_no_leak", function()
  local nn = require "nn"
  local model = nn.Sequential():add(nn.Linear(20, 50)):add(nn.BatchNormalization(50))
  model:add(nn.Dropout()):add(nn.Linear(50, 1))
  local criterion, weights, gradients = nn.MSECriterion(), model:getParameters()
  local function step()
    local input, target = torch.randn(16, 20), torch.randn(16, 1)
    gradients:zero()
    criterion:forward(model:forward(input), target)
    model:backward(input, criterion:backward(model.output, target))
    weights:add(-0.01, gradients)
  end
  local first = holdall.leaks(step)
  same({ #first, first.lua_bytes, first.native_bytes }, { 0, 0, 0 })
  contains(tostring(first), "no leaks beyond the ", "first step")
  equal(tostring(holdall.leaks(step)), "no leaks")
  equal(tostring(holdall.leaks(function() for _ = 1, 200 do step() end end)), "no leaks")
end)

test_with_nn("the_audit_looks_into_what_torch_serialize_made_of_a_model", function()
  local model = require("nn").Linear(300, 100)
  for _, mode in ipairs { "binary", "ascii" } do
    contains(tostring(holdall.audit { torch.serialize(function() return model end, mode) }), "upvalue model",
      "nn.Linear", "torch.DoubleTensor[100x300]")
  end
end)
