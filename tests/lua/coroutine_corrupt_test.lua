-- Frames that holdall did not write. The decoder and `verify` refuse them alike.

local files = require "holdall.files"
local harness = require "harness"
local holdall = require "holdall"
local wire = require "wire_fixture"

local CALL, VALUE = 0, 1 -- what a frame waits for
local PLAIN, CAPTURED, COUNTER, TABLE, KEYS = 0, 1, 2, 3, 4

local NIL, number = wire.NIL, wire.integer

-- Slots: pause 0, kept 1, the counters 2 to 4, i 5. The call is instruction 6, and its callee lies in slot 6.
local BODY = "return function(pause, kept) for i = 1, 2 do kept = function() return kept end pause() end "
  .. "return kept end"
local FUNCTION = wire.form("function", { wire.prototype(loadstring(BODY)()), NIL })

local function frame(changes)
  local parts = { instruction = 6, wait = CALL, extent = 6, fn = FUNCTION,
    slots = { 0, PLAIN, 1, CAPTURED, 2, COUNTER, 3, COUNTER, 4, COUNTER },
    values = { NIL, number(7), number(2), number(2), number(1) } }
  for name, part in pairs(changes) do parts[name] = part end
  local label = wire.bin(string.char(parts.wait, parts.extent, unpack(parts.slots)))
  return wire.form("frame", { parts.label or label, parts.fn, unpack(parts.values) }, parts.instruction)
end

local function coroutine_of(...) return wire.form("coroutine", { NIL, ... }) end

local function decode(graph) return holdall.decode(wire.seal(graph), { trusted = true }) end

local function test(name, body)
  harness.test(name, function()
    harness.skip_unless_tuned "coroutines need the tuned path"
    body()
  end)
end

local function refused(fault, graph)
  harness.raises(function() decode(graph) end, "holdall: corrupt: ", fault)
  harness.raises(function() files.verify(harness.temporary_file(wire.seal(graph))) end, "holdall: corrupt: ")
end

test("a_frame_that_is_written_as_the_format_says_goes_on", function()
  harness.same({ coroutine.resume(decode(coroutine_of(frame {}))) }, { true, 7 })
  harness.equal(files.verify(harness.temporary_file(wire.seal(coroutine_of(frame {})))).format, "string")
end)

test("a_frame_that_does_not_fit_its_function_is_corrupt", function()
  local function with_roles(...)
    local slots = {}
    for slot, role in ipairs { ... } do slots[2 * slot - 1], slots[2 * slot] = slot - 1, role end
    return { slots = slots }
  end
  for _, changes in ipairs {
    { instruction = 5 }, { instruction = 1e6 }, { wait = VALUE }, { extent = 5 }, { extent = 255 },
    { slots = { 2, COUNTER, 3, COUNTER, 4, COUNTER }, values = { number(2), number(2), number(1) } },
    { values = { NIL, NIL, number(7), number(2), number(2), number(1) } },
    with_roles(PLAIN, PLAIN, PLAIN, COUNTER, COUNTER), with_roles(CAPTURED, PLAIN, COUNTER, COUNTER, COUNTER),
    with_roles(KEYS, PLAIN, COUNTER, COUNTER, COUNTER), with_roles(TABLE, PLAIN, COUNTER, COUNTER, COUNTER),
  } do
    refused("a frame that does not fit its function", coroutine_of(frame(changes)))
  end
  refused("counter", coroutine_of(frame { values = { NIL, NIL, number(2), wire.TRUE, number(1) } }))
end)

test("a_wrong_label_is_corrupt", function()
  for _, changes in ipairs {
    { label = NIL }, { label = wire.bin "\0" }, { wait = 6 }, { values = {} }, { slots = { 1, PLAIN, 1, PLAIN } },
    { slots = { 6, PLAIN } }, { slots = { 0, 5 } },
  } do
    refused("a frame with a wrong label", coroutine_of(frame(changes)))
  end
end)

test("parts_out_of_their_places_are_corrupt", function()
  local abs = wire.leaf("module", "math", "abs")
  refused("without a function of its own", coroutine_of(frame { fn = abs }))
  refused("without a function of its own", wire.array { abs, coroutine_of(frame { fn = wire.mark("reference", 1) }) })
  refused("no frame", coroutine_of(number(1)))
  refused("cannot stand here", frame {})
  refused("a reference to", wire.array { coroutine_of(frame {}), wire.mark("reference", 2) })
  refused("an environment that is no table", wire.form("idle_coroutine", { number(1) }))
  refused("two frames' variable",
    coroutine_of(frame {}, frame { values = { NIL, wire.mark("cell", 0), number(2), number(2), number(1) } }))
end)

test("a_value_of_the_wrong_type_is_incompatible", function()
  for _, graph in ipairs {
    wire.form("idle_coroutine", { NIL, number(1) }), wire.form("wrapped_coroutine", { wire.EMPTY }),
    coroutine_of(wire.form("protected_call", { wire.TRUE })),
  } do
    harness.raises(function() decode(graph) end, "holdall: incompatible: a coroutine cannot go on")
  end
end)

test("frames_beyond_luas_stack_are_too_large", function()
  local count = 40000
  local graph = wire.array_header(count + 2) .. wire.mark "coroutine" .. NIL
    .. wire.form("protected_call", {}):rep(count)
  harness.raises(function() decode(graph) end, "holdall: too_large: ", "stack")
end)
