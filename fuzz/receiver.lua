-- What the program that reads the input has registered: one of each kind of name.

local equality = require "fuzz.equality"
local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"

local receiver = {}

local was_called, may_collect = false, true

function receiver.callback() was_called = true end

local function new_class() return { method = receiver.callback } end

receiver.Class = new_class()

holdall.register("callback", receiver.callback)
holdall.register("Class", receiver.Class)

local function get_state(object) return rawget(object, "state") end

local function add_hooked_class(name, hooks)
  receiver[name], hooks.save = new_class(), get_state
  equality.essence[receiver[name]] = function(object) return { get_state(object) } end
  holdall.register(name, receiver[name], hooks)
end

add_hooked_class("Box", { restore = function(state) return setmetatable({ state = state }, receiver.Box) end })

add_hooked_class("Ring", {
  create = function() return setmetatable({}, receiver.Ring) end,
  fill = function(object, state) object.state = state end,
})

-- Its hook frees whatever the decoder has failed to anchor. That is slow, so it does so once for each input.
add_hooked_class("Sweep", {
  restore = function(state)
    if may_collect then collectgarbage() end
    may_collect = false
    return setmetatable({ state = state }, receiver.Sweep)
  end,
})

receiver.Part = { __index = {} }
holdall.register("Maker", setmetatable({ part = receiver.Part }, { __call = receiver.callback }))

ffi.cdef "struct pair { int32_t id; float share; double weight; };"
receiver.Pair = ffi.typeof "struct pair"
equality.floats[tostring(receiver.Pair)] = { "share", "weight" }
holdall.register("Pair", receiver.Pair)

-- Input may refer to what is registered, but neither call nor change it. Call this after each input.
function receiver.check_untouched()
  may_collect = true
  assert(not was_called, "a registered function was called")
  harness.same(receiver.Class, new_class())
  assert(not debug.getmetatable(receiver.Class), "a registered table got a metatable")
end

return receiver
