local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

-- Runs a script as train.lua, and returns what it printed.
local function script(source)
  local chunk = "local holdall = require 'holdall'; local why = holdall.why; "
    .. "local function show(paths) print(unpack(paths)) end; %s"
  local output, code = harness.run_lua(("assert(loadstring(%q, '@train.lua'))()"):format(chunk:format(source)))
  assert(code == 0, output)
  return (output:gsub("\n$", ""))
end

-- The paths to an object that only `place` is given, with `_G.root` as what that returns.
local function paths_through(place)
  local weak = setmetatable({}, { __mode = "v" })
  coroutine.wrap(function()
    local object = {}
    weak[1], _G.root = object, place(object)
  end)()
  local answer = holdall.why(weak[1])
  _G.root = nil
  return table.concat(answer, "; ")
end

test("a_forgotten_closure_is_named_with_its_line", function()
  equal(script [[
    handlers = { print, print }
    do
      local cache = holdall.tensor("float32", { 2, 3 })
      handlers[3] = function() return cache end
    end
    print(holdall.why(handlers[3]()))]], [[
This tensor float32[2x3] is reachable from Lua through:
  _G.handlers[3] -> upvalue cache  (closure of train.lua:4)
To free it: break every path, by setting a step to nil.]])
end)

test("every_kind_of_reference_is_followed", function()
  equal(paths_through(function(object) return { ["a b"] = { [2.5] = object } } end), '_G.root["a b"][2.5]')
  equal(paths_through(function(object) return { [object] = 1 } end), "_G.root -> key")
  equal(paths_through(function(object) return setmetatable({}, { __metatable = 1, object }) end),
    "_G.root -> metatable[1]")
  equal(paths_through(function(object) return setfenv(function() end, object) end), "_G.root -> environment")
  equal(paths_through(function(object) return debug.setfenv(newproxy(), object) end), "_G.root -> environment")
  equal(paths_through(function(object) return debug.setfenv(coroutine.create(print), object) end),
    "_G.root -> environment")
  equal(paths_through(function(object) return coroutine.wrap(function() return object end) end),
    "_G.root -> upvalue #1 -> body -> upvalue object")
end)

test("every_root_is_searched", function()
  equal(script "package.loaded.store = { {} } show(why(package.loaded.store[1]))", "package.loaded.store[1]")
  equal(script "debug.getregistry().kept = {} show(why(debug.getregistry().kept))", "registry.kept")
  equal(script "debug.setmetatable(0, { {} }) show(why(getmetatable(0)[1]))", "metatable of every number[1]")
  equal(script "local x = { rows = { {} } }\nshow(why(x.rows[1]))", "local x.rows[1] in train.lua:2")
  equal(script "local function f(...) show(why(select(2, ...))) end f(1, {})", "vararg #2 in train.lua:1")
end)

test("the_locals_and_varargs_of_a_suspended_or_failed_coroutine_are_found", function()
  equal(script [[
    job = coroutine.create(function(...) local rows = {}
      coroutine.yield(rows, ...) end)
    local weak = setmetatable({ coroutine.resume(job, {}) }, { __mode = "v" })
    show(why(weak[2])) show(why(weak[3]))]],
    "_G.job -> local rows in train.lua:2\n_G.job -> vararg #1 in train.lua:2")
  contains(script [[
    job = coroutine.create(function() local rows = {} error(rows) end)
    show(why(select(2, coroutine.resume(job))))]], "_G.job -> local rows in train.lua:1")
end)

test("the_table_of_a_running_loop_is_a_holder", function()
  equal(script "for _, row in ipairs { {} } do show(why(row)) break end",
    "local row in train.lua:1\ttemporary[1] in train.lua:1")
end)

test("a_coroutine_sees_the_stacks_that_resumed_it", function()
  equal(script [[
    local outer = { {} }
    local weak = setmetatable({ outer[1] }, { __mode = "v" })
    coroutine.wrap(function() local middle = weak[1]
      coroutine.wrap(function() local inner = weak[1]
        local paths = why(inner) table.sort(paths) show(paths) end)() end)()]],
    "local inner in train.lua:5\tlocal middle in train.lua:5\tlocal outer[1] in train.lua:5")
end)

test("the_main_stack_is_found_when_a_coroutine_loaded_holdall", function()
  harness.skip_unless_tuned "the public API cannot name the main thread"
  contains(harness.run_lua [[
    local kept = {}
    coroutine.wrap(function(object) print(require("holdall").why(object)) end)(kept)]], "local kept in ")
end)

test("its_own_argument_is_no_holder", function()
  equal(script "print(#why {}, #select(2, pcall(why, {})), #coroutine.wrap(why)({}))", "0\t0\t0")
  equal(tostring(holdall.why {}), "Nothing holds this table: it is waiting for the collector.")
  equal(paths_through(function(object) object.self = { object } end), "")
end)

test("weak_references_hold_nothing", function()
  local function weak(mode, content) return setmetatable(content, { __mode = mode }) end
  collectgarbage "stop"
  equal(paths_through(function(object) return weak("v", { object }) end), "")
  equal(paths_through(function(object) return weak("k", { [object] = 1 }) end), "")
  equal(paths_through(function(object) return weak("k", { [{}] = object }) end), "")
  equal(paths_through(function(object) return weak("k", { name = object }) end), "_G.root.name")
  equal(paths_through(function(object) return weak("k", { [io] = object }) end), "_G.root[<table>]")
  equal(paths_through(function(object) return weak("v", { [object] = 1 }) end), "_G.root -> key")
  equal(paths_through(function(object) return weak("v", { [object] = {} }) end), "")
  collectgarbage "restart"
end)

test("a_value_that_refers_to_its_own_weak_key_is_a_holder", function()
  equal(paths_through(function(object) return setmetatable({ [object] = { owner = object } }, { __mode = "k" }) end),
    "_G.root[<table>].owner")
end)

test("all_holders_are_listed_and_the_other_ways_to_them", function()
  equal(paths_through(function(object)
    local box = { object }
    box.self = box
    return { object, { box }, { { box } } }
  end), "_G.root[1]; _G.root[2][1][1]; _G.root[3][1][1][1]")
end)

test("very_many_holders_are_counted", function()
  local object, holders = {}, {}
  for index = 1, 5000 do holders[index] = object end
  local answer = holdall.why(object)
  equal(#answer + answer.left_out, #holders + 1)
  contains(tostring(answer), "and 4,993 more")
end)

test("a_chain_of_any_depth_is_walked_and_its_path_cut", function()
  local path = paths_through(function(object)
    for _ = 1, 200000 do object = { next = object } end
    return object
  end)
  equal(path, "_G.root" .. (".next"):rep(6) .. " ... " .. (".next"):rep(9))
end)

test("no_metamethod_runs", function()
  local traps = {}
  for _, name in ipairs { "index", "newindex", "eq", "len", "pairs", "ipairs", "tostring", "lt", "concat", "call" } do
    traps["__" .. name] = function() error(name .. " ran") end
  end
  local trapped_cdata = ffi.metatype("struct { int x; }", traps)
  setmetatable(traps, traps)
  equal(paths_through(function(object)
    return setmetatable({ [trapped_cdata()] = setmetatable({ [setmetatable({}, traps)] = object }, traps) }, traps)
  end), "_G.root[<cdata>][<table>]")
  for _, object in ipairs { trapped_cdata(), setmetatable({}, traps) } do
    contains(tostring(holdall.why(object)), "local object in ")
  end
end)

test("control_characters_never_reach_a_path", function()
  equal(paths_through(function(object) return { ["\27[2J\n"] = object } end):find "%c", nil)
end)

test("other_views_and_messages_that_hold_the_storage_are_named", function()
  local tensor = holdall.tensor("float32", { 4, 4 })
  _G.root = { row = tensor[1], other = tensor:clone(), { holdall.share { tensor } } }
  local answer = holdall.why(tensor)
  _G.root = nil
  same(answer.sharers, { "_G.root.row", "_G.root[1][1]" })
  contains(tostring(answer), "local tensor in ", "also kept alive by other views or messages:\n  _G.root.row")
end)

test("a_closure_that_only_compiled_code_holds_is_found", function()
  if not jit.status() then harness.skip "the compiler is off" end
  local output = script [[
    local weak = setmetatable({}, { __mode = "v" })
    function spin(step) local sum = 0 for i = 1, 1000 do sum = sum + step(i) end return sum end
    coroutine.wrap(function()
      local rows = { 1 }
      weak[1] = rows
      spin(function() return rows[1] end)
    end)()
    collectgarbage() collectgarbage()
    print(holdall.why(weak[1]))
    jit.flush() collectgarbage()
    print(weak[1])]]
  contains(output, "\n  compiled trace ", " -> upvalue rows  (closure of train.lua:6)", "jit.flush()", "\nnil")
end)

test("torch_tensors_are_objects_too_and_know_their_views", function()
  if not pcall(require, "torch") then harness.skip "Torch7 is not installed" end
  local tensor = require("torch").FloatTensor(4, 4)
  _G.root = { tensor[2], tensor:clone() }
  local answer = holdall.why(tensor)
  _G.root = nil
  contains(answer[1], "local tensor in ")
  same(answer.sharers, { "_G.root[1]" })
end)

test("a_value_without_identity_is_an_argument_error", function()
  harness.raises(function() holdall.why(5) end, "why_test.lua", "bad argument #1 to 'why'", "got number")
  harness.raises(function() holdall.why() end, "got nil")
end)
