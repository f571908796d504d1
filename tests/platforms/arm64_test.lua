-- This machine's LuaJIT and Debian's for arm64, under qemu-user: each reads what the other wrote.

local exchange = require "interop.exchange"
local harness = require "harness"
local test, equal, contains, quote = harness.test, harness.equal, harness.contains, harness.quote

local build = harness.build .. "/arm64"
local x64 = { name = "x86-64", program = harness.luajit }
local arm64 = {
  name = "arm64",
  program = ("LUA_CPATH=%s %s"):format(quote(build .. "/?.so"), quote(build .. "/bin/luajit")),
}

local function run(luajit, source, ...)
  return exchange.run(luajit, table.concat({ quote(harness.temporary_file(source)), ... }, " "))
end

test("they_differ_in_processor_in_char_and_in_having_integers", function()
  local source = [[local zero = tonumber "0" print(jit.arch, require "ffi".new("char[1]", 255)[0], zero * -1)]]
  equal(run(x64, source), "x64\t-1\t-0\n")
  equal(run(arm64, source), "arm64\t255\t0\n")
end)

exchange.test_tuned_path(arm64)
exchange.test_crossing(x64, arm64)
exchange.test_crossing(arm64, x64)

test("only_what_may_be_a_char_on_both_sides_may_differ_in_sign", function()
  local source = [[
    local holdall, field, path = require "holdall", ...
    local Cell = require "ffi".typeof(("struct { %s byte; }"):format(field))
    holdall.register("cell", Cell)
    if io.open(path) then print(select(2, pcall(holdall.load, path))) else holdall.save(path, Cell()) end]]
  local function send(sender, sent, receiver, declared)
    local path = quote(harness.temporary_path())
    equal(run(sender, source, sent, path), "")
    return run(receiver, source, declared, path)
  end
  contains(send(arm64, "char", arm64, "uint8_t"), "cdata<struct")
  contains(send(x64, "uint8_t", arm64, "int8_t"), "holdall: incompatible: ")
  contains(send(arm64, "int8_t", x64, "uint8_t"), "holdall: incompatible: ")
  contains(send(arm64, "int8_t", arm64, "uint8_t"), "holdall: incompatible: ")
  contains(send(x64, "uint8_t", x64, "int8_t"), "holdall: incompatible: ")
end)
