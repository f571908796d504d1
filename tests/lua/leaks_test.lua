-- What `leaks` says of Lua's heap and the C heap. live_test.lua has its storages.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains = harness.test, harness.equal, harness.same, harness.contains

ffi.cdef "void *malloc(size_t); void free(void *);"

local function check_clean(work)
  local leaks = holdall.leaks(work)
  same({ tostring(leaks), leaks.lua_bytes, leaks.native_bytes }, { "no leaks", 0, 0 })
end

test("one_listener_is_a_leak_with_its_line_and_holder", function()
  holdall.encode(function() return print end) -- so that holdall refers to the globals too
  _G.listeners = { print, print, print, print }
  local line = debug.getinfo(1, "l").currentline + 1
  local leaks = holdall.leaks(function() _G.listeners[3] = function() return line end end)
  _G.listeners = nil
  equal(#leaks, 0)
  assert(leaks.lua_bytes > 0 and leaks.lua_bytes < 1000)
  contains(tostring(leaks), "in Lua's heap", "leaks_test.lua:" .. line .. "  (1 more)", "at _G.listeners[3]")
end)

test("a_table_or_a_buffer_that_grew_is_a_leak", function()
  local log, text = { 0 }, require("string.buffer").new()
  assert(holdall.leaks(function() for i = 1, 1000 do log[i] = i end end).lua_bytes >= 8000)
  assert(holdall.leaks(function() text:put(("x"):rep(100000)) end).lua_bytes >= 100000)
  equal(#log, 1000)
end)

test("what_was_freed_hides_no_leak_of_another_kind", function()
  local app = { cache = { ("c"):rep(1000000) } }
  local leaks = holdall.leaks(function() app.cache[1] = { name = 1 } end)
  contains(tostring(leaks), "{name}  (1 more)")
  equal(app.cache[1].name, 1)
end)

test("a_coroutine_or_a_weak_table_is_a_leak", function()
  local kept, weak = { 0, 0 }, { __mode = "k" }
  local leaks = holdall.leaks(function() kept[1], kept[2] = coroutine.create(print), setmetatable({}, weak) end)
  contains(tostring(leaks), "coroutine  (1 more)", "at local kept[2]")
  equal(#kept, 2)
end)

test("a_value_that_holds_its_own_weak_key_is_a_leak", function()
  local owners = setmetatable({}, { __mode = "k" })
  contains(tostring(holdall.leaks(function()
    local key = {}
    owners[key] = { owner = key }
  end)), "{owner}  (1 more)")
end)

test("garbage_compiled_code_and_replaced_values_are_no_leaks", function()
  local state = { status = ("step %d"):format(9), pending = { job = 1, other = 2 }, batch = { 1, 2, 3 } }
  local weak = setmetatable({}, { __mode = "k" })
  check_clean(function()
    local rows = {}
    for i = 1, 100000 do rows[i] = { tostring(i) } end
    for i = 1, 1000 do weak[rows[i]] = i end
    state.status, state.pending.job, state.batch = "step " .. #rows, nil, { 4, 5, 6 }
  end)
  equal(state.status, "step 100000")
end)

test("holdalls_own_first_use_is_no_leak", function()
  local output = harness.run_lua([[
    local holdall, path = require "holdall", ...
    function package.preload.large()
      local module = {}
      for i = 1, 10000 do module["f" .. i] = loadstring("return " .. i) end
      return module
    end
    require "large"
    for _, work in ipairs {
      function() holdall.decode(holdall.encode({ print, function() end, ("x"):rep(1e6) }), { trusted = true }) end,
      function() tostring(holdall.audit { holdall.tensor("uint8", { 100 }) }) end,
      function() holdall.save(path, { holdall.tensor("uint8", { 100 }) }) holdall.load(path) end,
      function() holdall.pool({ workers = 1 }):close() end,
    } do io.write(tostring(holdall.leaks(work)), "; ") end]], harness.temporary_path())
  equal(output, ("no leaks; "):rep(4))
end)

test("a_job_is_no_leak_and_its_kept_future_is", function()
  local pool, kept = holdall.pool { workers = 1 }, { 0 }
  pool:map(tostring, { 1, 2, 3 })
  equal(holdall.leaks(function() pool:map(function(x) return x end, { 1, 2, 3 }) end).lua_bytes, 0)
  contains(tostring(holdall.leaks(function() kept[1] = pool:submit(type, 1) end)), "at local kept[1]")
  equal(kept[1]:wait(), "number")
  pool:close()
end)

test("memory_that_c_code_keeps_is_a_leak", function()
  local blocks = ffi.new "void *[100]"
  local function allocate() for i = 0, 99 do blocks[i] = ffi.C.malloc(1000) end end
  local function free() for i = 0, 99 do ffi.C.free(blocks[i]) end end
  free(allocate()) -- the FFI keeps what it looks up
  check_clean(function() free(allocate()) end)
  local leaks = holdall.leaks(allocate)
  free()
  harness.at_most(math.abs(leaks.native_bytes - 100000), 12000, "the error")
  contains(tostring(leaks), "KiB in the C heap")
end)

test("a_listed_storage_does_not_count_again_in_the_c_heap", function()
  local kept = {}
  local leaks = holdall.leaks(function()
    for i = 1, 100 do kept[i] = holdall.tensor("uint8", { i == 1 and 5000000 or 50000 }) end
  end)
  same({ #leaks, leaks.native_bytes, #kept }, { 100, 0, 100 })
end)
