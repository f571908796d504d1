-- The operations whose allocations tests/c/allocation_test.c fails, and what must hold afterwards.

local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local equal, same = harness.equal, harness.same

local TRUSTED = { trusted = true }

local Box = {}
holdall.register("box", Box, {
  save = function(box) return { box.held } end,
  restore = function(state) return setmetatable({ held = state[1] }, Box) end,
})

rawset(_G, "scale", 3)

local grid, calls = holdall.totensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32"), 0
local rich = {
  rows = { { x = 1 }, { x = ("long "):rep(80) }, [0.5] = true },
  column = grid:select(2, 2),
  storage = grid:storage(),
  box = setmetatable({ held = 5LL }, Box),
  array = ffi.new("int16_t[2]", 7, 8),
  named = harness.quote,
  count = function() calls = calls + 1 end,
  read = function() return calls * scale + grid:get(2, 3) end, -- luacheck: read globals scale
}
rich.rows.owner = rich

local function check_rich(copy)
  copy.count()
  same({ copy.read(), copy.column:totable(), copy.rows[2], copy.box.held, copy.array[1], copy.storage:bytes() },
    { 9, { 2, 5 }, rich.rows[2], 5LL, 8, 24 })
  assert(copy.rows.owner == copy and copy.rows[0.5] and getmetatable(copy.box) == Box and copy.named == harness.quote)
end

local function check_encoded(encoded) check_rich(holdall.decode(encoded, TRUSTED)) end

local function check_grid(copy) same(copy:totable(), grid:totable()) end

local function preload(...)
  for _, name in ipairs { ... } do require("holdall." .. name) end
end

-- It takes thousands of allocations, which `first_use` fails so that no other scene need.
local function index_names() require("holdall").encode(print) end

-- Each takes a path for a file. It returns an operation, a check of its result, and perhaps what to do last.
local scenes = {}

for _, name in ipairs { "encode", "share" } do
  scenes[name] = function()
    preload "codec.cdata"
    return function() return holdall[name](rich) end, check_encoded
  end
end

function scenes.decode()
  local bytes = holdall.encode(rich)
  return function() return holdall.decode(bytes, TRUSTED) end, check_rich
end

function scenes.decode_untrusted()
  local data = { grid }
  for i = 1, 200 do data[i + 0.5] = i end
  local bytes = holdall.encode(data)
  return function() return holdall.decode(bytes) end, function(copy) check_grid(copy[copy[1.5]]) end
end

function scenes.handle()
  return function()
    local shared = holdall.tensor("float32", { 2, 3 }, { shared = true }):copy(grid)
    local message = holdall.share({ shared, grid }, { processes = true })
    local copy = holdall.decode(message:handle(), TRUSTED)
    message:release()
    return copy
  end, function(copy) return check_grid(copy[1]), check_grid(copy[2]) end
end

function scenes.take()
  return function()
    local swapped = grid:take(1, { 2, 1 })
    return swapped:take(1, { 2, 1 }, swapped)
  end, check_grid
end

function scenes.refuse()
  preload("codec.refusal", "audit.budget")
  local value = { job = newproxy(), grid }
  return function()
    local _, fault = pcall(holdall.encode, value)
    return fault:find "unsendable" and fault or error(fault, 0)
  end, function(fault) harness.contains(fault, "a userdata", "value.job") end
end

function scenes.coroutine()
  local function down(n, ...)
    local function deeper() return n == 0 and coroutine.yield() or down(n - 1) end
    return select(2, pcall(deeper)) + 1 + select("#", ...)
  end
  local draw = coroutine.wrap(function() for _, depth in pairs { 20, 0 } do coroutine.yield(down(depth, nil)) end end)
  draw()
  return function() return holdall.decode(holdall.encode(draw), TRUSTED) end, function(copy) equal(copy(1), 23) end
end

function scenes.audit()
  preload("audit", "audit.text", "codec.cdata")
  return function()
    local report = holdall.audit(rich)
    return { report.bytes, tostring(report) }
  end, function(result)
    equal(result[1], #holdall.encode(rich))
    harness.contains(result[2], "rows")
  end
end

function scenes.first_use()
  return function() return holdall.audit(rich).bytes end, function(bytes) equal(bytes, #holdall.encode(rich)) end
end

-- After a failure the file is the old one, or else the new one whole.
local function saving(extension, value, check)
  return function(path)
    preload("files", "formats", "codec.cdata")
    path = harness.write_file(path .. extension, "old")
    local function check_file() check(holdall.load(path, TRUSTED)) end
    local function inspect() return harness.read_file(path) == "old" or check_file() end
    return function() holdall.save(path, value) end, check_file, function() os.remove(path) end, inspect
  end
end

local function loading(extension, value, check, options)
  return function(path)
    holdall.save(path .. extension, value)
    return function() return holdall.load(path .. extension, options) end, check,
      function() os.remove(path .. extension) end
  end
end

-- cjson is not ours to mend, and stays unloadable once its loading has failed.
local function with_cjson(scene)
  return function(path)
    require "cjson"
    return scene(path)
  end
end

local function check_named(copy) check_grid(copy.grid) end

scenes.save, scenes.load = saving("", rich, check_rich), loading("", rich, check_rich, TRUSTED)
scenes.map = loading("", grid, check_grid, { mmap = true })
scenes.save_npy, scenes.load_npy = saving(".npy", grid, check_grid), loading(".npy", grid, check_grid)
scenes.save_t7, scenes.load_t7 = saving(".t7", { grid = grid }, check_named),
  loading(".t7", { grid = grid }, check_named)
scenes.save_safetensors = with_cjson(saving(".safetensors", { grid = grid }, check_named))
scenes.load_safetensors = loading(".safetensors", { grid = grid }, check_named)

function scenes.append(path)
  preload("files", "formats")
  return function()
    local rows = holdall.appender(path, "float32", { 3 })
    rows:add(grid)
    rows:close()
  end, function() check_grid(holdall.load(path)) end, function() os.remove(path) end
end

function scenes.msgpack()
  local msgpack = holdall.msgpack
  local data = { list = { 1, 2.5, ("text"):rep(100), { {} } }, big = 2LL ^ 60, [true] = msgpack.ext(3, "bytes") }
  return function() return msgpack.decode(msgpack.encode(data)) end, function(copy) same(copy, data) end
end

local function echo(value) return value end

function scenes.pool()
  preload "pool"
  return function() return holdall.pool { workers = 1 } end, function(pool)
    equal(pool:submit(echo, 7):wait(), 7)
    pool:close()
  end
end

function scenes.snapshot()
  local value = { grid, { name = "row" }, setmetatable({ [grid] = {} }, { __mode = "k" }) }
  holdall.snapshot(value)
  return function() return holdall.snapshot(value) end, function(snapshot) equal(snapshot.storage_bytes, 24) end
end

function scenes.submit()
  local pool = holdall.pool { workers = 1, init = index_names }
  return function() return pool:submit(function() return grid end):wait() end, check_grid, function() pool:close() end
end

function scenes.channel()
  index_names()
  return function()
    local outer, inner = holdall.channel(), holdall.channel()
    inner:send { grid, inner }
    outer:send(inner)
    holdall.wait_any { outer }
    return outer:receive():receive()[1]
  end, check_grid
end

function scenes.map_in_pool()
  local pool = holdall.pool { workers = 1, init = index_names, storages = "copy" }
  return function() return pool:map(echo, { 1, grid })[2] end, check_grid, function() pool:close() end
end

local function is_shortage(fault)
  return fault:find "not enough memory" or fault:find "^holdall: io: .*No space left"
    or fault:find "^holdall: too_large: .*Cannot allocate memory"
    or fault:find "^holdall: too_large: cannot start another thread"
end

-- Returns a judge of the operation's outcome, and the operation.
return function(name, folder)
  local operation, check, finish, inspect = scenes[name](folder .. "/file")
  if name ~= "first_use" then index_names() end
  return function(result, succeeded, has_struck)
    if succeeded then
      check(result)
    else
      assert(has_struck and is_shortage(result), result)
      if inspect then inspect() end
    end
    check(operation())
    if finish then finish() end
  end, operation
end
