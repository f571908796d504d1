-- The tests that run inside LÖVE.

function love.errorhandler(fault) print(debug.traceback(fault)) os.exit(1) end

Class = require "lib.class"
TILE, score = 16, 0
function half_of(number) return number / 2 end
require "units.unit"
local Giant = require "units.giant"
local holdall = require "holdall"
local jobs = require "jobs"
local shapes = require "shapes"
local t = require "harness"
local wrap = require("holdall.ffi").wrap

local pool = holdall.pool { workers = 2 }

local function run(...) return pool:submit(...):wait() end

local function collect() for _ = 1, 4 do collectgarbage() end end

t.test("instances_of_the_games_classes_come_back_with_those_classes", function()
  local grown, text = run(function(square)
    return shapes.Square:new { side = square.side + 1 }, shapes.describe(square)
  end, shapes.Square:new { side = 2 })
  t.same({ getmetatable(grown) == shapes.Square, grown:area(), text }, { true, 9, "area 4" })
end)

local function check_definitions(own)
  LATE, SHARED = { reach = 5 }, holdall.tensor("int32", { 1 })
  local reach, giant, unit = own:submit(function(given)
    return given:reach(), given, Unit:new {}
  end, Giant:new {}):wait()
  t.same({ reach, getmetatable(giant) == Giant, getmetatable(unit) == Unit }, { 133, true, true })
  t.same({ own:submit(Giant.state):wait() }, {})
end

t.test("modules_have_the_games_global_definitions_but_no_copy_of_its_state", function()
  local own = holdall.pool { workers = 1 }
  check_definitions(own)
  own:close()
end)

t.test("a_random_generator_is_saved_by_the_hooks_in_the_manual", function()
  local hooks = t.read_file "docs/hosts.md":match '```lua fragment\n(holdall.register%("RandomGenerator".-)```'
  assert(loadstring("local holdall = ... " .. hooks))(holdall)
  local generator = love.math.newRandomGenerator(4)
  generator:random()
  t.equal(holdall.decode(holdall.encode(generator)):random(), generator:random())
end)

t.test("a_job_requires_a_module_that_the_game_has_not_loaded", function()
  t.same(run(function() return require "unloaded" end), love.filesystem.load "unloaded.lua"())
  t.raises(function() run(function() return require "absent" end) end, "module 'absent' not found")
end)

t.test("a_job_has_the_parts_of_love_that_threads_may_use", function()
  local noise, pack, image = love.math.noise, love.data.pack, love.image
  local function job()
    love.timer.sleep(0)
    return { noise(0.3, 0.7), love.math.newRandomGenerator(5):random(1000), pack("string", "b", 1),
      love.getVersion(), image.newImageData(3, 2):getSize(), love.filesystem.getInfo("main.lua").size,
      love.system.getOS() }
  end
  t.same(run(job), job())
end)

t.test("the_main_threads_parts_give_an_error_that_names_them", function()
  local graphics, get_title = love.graphics, love.window.getTitle
  for name, job in pairs {
    ["love.graphics.rectangle (shapes/square.lua:7)"] = function() shapes.Square:new { side = 1 }:draw() end,
    ["love.graphics.getWidth (main.lua:"] = function() return 1 + graphics.getWidth() end,
    ["love.window.getTitle"] = function() return get_title() end,
    ["love.keyboard.isDown"] = function() return require("love.keyboard").isDown "a" end,
  } do
    t.raises(function() run(job) end, "holdall: missing: " .. name, "main thread only")
  end
end)

t.test("a_callback_of_the_game_travels_as_any_function_of_its_script", function()
  function love.textinput(text) return text .. "!" end
  t.equal(run(love.textinput, "a"), "a!")
end)

t.test("data_and_channels_reach_a_job_by_reference", function()
  local image, bytes, channel = love.image.newImageData(2, 2), love.data.newByteData(2), love.thread.newChannel()
  local returned = run(function(also)
    image:setPixel(1, 1, 1, 0, 0, 1)
    wrap(bytes:getPointer(), "uint8", { 2 }, bytes):fill(65)
    channel:push(rawequal(also, image))
    return image
  end, image)
  t.same({ rawequal(returned, image), bytes:getString(), channel:pop(), image:getPixel(1, 1) },
    { true, "AA", true, 1, 0, 0, 1 })
end)

t.test("an_object_may_be_released_as_soon_as_it_was_sent", function()
  local gate, bytes = jobs.gate(), love.data.newByteData(("x"):rep(2 ^ 20))
  jobs.occupy(pool, 2, gate)
  local future = pool:submit(function(own) return own:getString():sub(-2) end, bytes)
  bytes:release()
  collect()
  jobs.open(gate)
  t.equal(future:wait(), "xx")
  t.raises(function() run(type, { bytes }) end, "unsendable: LÖVE's ByteData, which was released at argument 1[1]")
end)

t.test("a_workers_objects_outlast_its_pool", function()
  local own, queue = holdall.pool { workers = 1 }, holdall.channel()
  local future = own:submit(function()
    queue:send(love.sound.newSoundData(10))
    return love.data.newByteData "made there"
  end)
  holdall.wait_any { future }
  own:close()
  t.same({ future:wait():getString(), queue:receive():getSampleCount() }, { "made there", 10 })
end)

t.test("what_was_sent_is_freed", function()
  local function resident() return 4096 * t.read_file "/proc/self/statm":match " (%d+)" end
  local before = resident()
  for _ = 1, 50 do
    local image = love.image.newImageData(2048, 1024)
    run(function(own) return own:clone() end, image):release()
    image:release()
  end
  t.at_most(resident() - before, 200e6, "the growth after 800 MB")
end)

t.test("a_tensor_keeps_its_data_and_stays_inside_it", function()
  local bytes = love.data.newByteData(("x"):rep(2 ^ 20))
  t.raises(function() wrap(bytes:getFFIPointer(), "int16", { 2 ^ 20 }, bytes) end, "the memory has 1048576")
  local tensor = wrap(bytes:getFFIPointer(), "uint8", { 2 ^ 20 }, bytes)
  bytes:release()
  collect()
  t.equal(run(function() return tensor[2 ^ 20] end), 120)
end)

t.test("a_save_has_copies_of_image_data_and_byte_data", function()
  local image, path = love.image.newImageData(2, 1, "rgba16"), t.temporary_path()
  image:setPixel(1, 0, 0, 1, 0, 1)
  holdall.save(path, { image, image, love.data.newByteData "abc" })
  local loaded = holdall.load(path)
  t.same({ loaded[1] ~= image, loaded[1] == loaded[2], loaded[1]:getFormat(), loaded[1]:getString() },
    { true, true, "rgba16", image:getString() })
  t.equal(holdall.decode(holdall.encode(loaded[3])):getString(), "abc")
end)

t.test("other_objects_are_refused_with_their_paths", function()
  t.raises(function() holdall.encode { queue = love.thread.newChannel() } end, "LÖVE's Channel at value.queue")
  t.raises(function() run(type, { world = love.physics.newWorld() }) end, "LÖVE's World at argument 1.world")
end)

t.test("a_job_may_make_a_pool_of_its_own", function()
  t.equal(run(function()
    return holdall.pool { workers = 1 }:submit(function() return require("unloaded").noise end):wait()
  end), love.math.noise(0.5, 0.25))
end)

t.test("worker_processes_have_the_games_modules_but_not_love", function()
  if love.filesystem.getInfo "holdall.lua" and love.filesystem.getSource():find "%.love$" then
    return t.raises(function() holdall.pool { workers = 1, processes = true } end, "cannot load holdall")
  end
  local own = holdall.pool { workers = 1, processes = true }
  t.equal(own:submit(shapes.describe, shapes.Square:new { side = 3 }):wait(), "area 9")
  check_definitions(own)
  t.raises(function() own:submit(function() return love.math.noise(1) end):wait() end, "love.math.noise", "use threads")
  t.raises(function() own:submit(type, love.data.newByteData(1)) end, "LÖVE's ByteData at argument 1", "use threads")
  own:close()
end)

-- The game ends with a result unread, and a job that still uses its data.
local image = love.image.newImageData(64, 64)
love.unread = pool:submit(love.image.newImageData, 8, 8)
holdall.wait_any { love.unread }
pool:submit(function() while true do image:setPixel(1, 1, love.math.noise(love.timer.getTime()), 0, 0, 1) end end)
require("in_host").finish()
love.event.quit()
