-- Generates a small program: a module with state, a script that changes some of it, and a job that uses some of it.
-- In each text, `@` stands for the program's number, so that programs can share a process, and `#` for a random digit.

local MODULE = [[
  local M, level, items, stack = { factor = #, NONE = {} }, #, {}, {}
  function M.scaled(x) return x * M.factor end
  function M.set_level(n) level = n end
  function M.get_level() return level end
  function M.twice_level() return 2 * M.get_level() end
  function M.bumper() return function() level = level + 1 return level end end
  function M.add(x) items[1 + table.getn(items)] = x end
  function M.last() return items[table.getn(items)] end
  function M.push(x) table.insert(stack, x) end
  function M.depth() return table.getn(stack) end
  function M.double(x) return 2 * x end
  function M.triple(x) return 3 * x end
  local function halve(x) return x / 2 end
  function M.be_gentle() M.active = halve end
  function M.apply(x) return M.active(x) end
  function M.scaler(k) return function(x) return k * x end end
  function M.counter(n) return { get = function() return n end, bump = function() n = n + 1 end } end
  local function worth(self) return self.gold end
  M.active, M.scale, M.default, M.player = M.double, M.scaler(1), M.counter(0), { gold = 0, worth = worth }
  function M.is_none(x) return x == M.NONE end
  function M.read_rate() return RATE@ end
  function M.write_rate(n) RATE@ = n end
]]

-- Each defines `Class` and `new`.
local CLASSES = {
  [[local Class = {} Class.__index = Class
    function Class:get() return self.n end function Class.__eq(a, b) return a.n == b.n end
    local function new(n) return setmetatable({ n = n }, Class) end ]],
  [[local Class = { __index = { get = function(self) return self.n end }, __eq = function(a, b) return a.n == b.n end }
    local function new(n) return setmetatable({ n = n }, Class) end ]],
  [[local Base = {} Base.__index = Base function Base:get() return self.n end
    local Class = setmetatable({ __eq = function(a, b) return a.n == b.n end }, Base) Class.__index = Class
    local function new(n) return setmetatable({ n = n }, Class) end ]],
  [[local Class = { methods = {} } Class.methods.__index = Class.methods
    function Class.methods:get() return self.n end function Class.methods.__eq(a, b) return a.n == b.n end
    local new = setmetatable(Class, { __call = function(_, n) return setmetatable({ n = n }, Class.methods) end }) ]],
}

-- Where the class is: what the module and the script say of it.
local HOMES = {
  function(class) return class .. "M.Class, M.new = Class, new ", "local new = M.new " end,
  function(class) return class .. "function M.new(n) return new(n) end ", "local new = M.new " end,
  function(class) return "", class end,
  function(class)
    return "", "do " .. class .. "Class@, new@ = Class, new end local function new(n) return new@(n) end "
  end,
}

-- What the script may do, and the state that this leaves behind in the module.
local CHANGES = {
  { "M.factor = 1#", "factor" }, { "M.set_level(1#)", "level" }, { "M.add(#)", "items" }, { "M.push(#)", "stack" },
  { "M.active = M.triple", "active" }, { "M.be_gentle()", "active" },
  { "M.active = function(x) return x + # end", "active" }, { "M.scale = M.scaler(1#)", "scale" },
  { "M.default = M.counter(1#)", "default" }, { "M.default.bump()", "default" }, { "M.player.gold = 1#", "player" },
  { "M.player = { gold = 1#, worth = M.player.worth }", "player" }, { "RATE@ = #", "RATE" }, { "RATE@ = nil", "RATE" },
  { "OPTIONS@ = { size = # }" }, { "M.double, M.triple = M.triple, M.double", "double", "triple" },
}

-- What the script captures, and the expression in which the job uses that. None of these may differ.
local EXACT = {
  { "M.active", "$(4)" }, { "M.scale", "$(4)" }, { "M.double", "$(4)" }, { "M.triple", "$(4)" },
  { "M.default", "$.get()" }, { "M.player", "$:worth()" }, { "M.scaler(#)", "$(4)" }, { "M.NONE", "M.is_none($)" },
  { "new(#)", "$:get()" }, { "new(3)", "$ == new(3)" }, { "new(#)", "getmetatable($) == getmetatable(new(1))" },
  { "#", "$ + (RATE@ or 0)" }, { "#", "OPTIONS@ and OPTIONS@.size + $" }, { "#", "_G.RATE@" },
  { "#", "(function() _G.RATE@ = $ return RATE@ end)()" }, { "#", "(function() M.write_rate($) return RATE@ end)()" },
  { "#", "(function() loadstring('RATE@ = ' .. $)() return RATE@ end)()" },
  { "#", "(function() OPTIONS@ = OPTIONS@ or { size = $ } return OPTIONS@.size end)()" },
  { "setfenv(function() return RATE@ end, setmetatable({}, { __index = _G }))", "$()" },
}

-- These see the module's state. With the last, the job itself changes some.
local STATEFUL = {
  { "#", "M.scaled($)" }, { "#", "M.factor" }, { "M.scaled", "$(2)" }, { "#", "M.get_level()" },
  { "M.twice_level", "$()" }, { "#", "M.last()" }, { "M.depth", "$()" }, { "#", "M.apply($)" }, { "#", "M.active($)" },
  { "#", "M.scale($)" }, { "#", "M.default.get()" }, { "#", "M.player:worth()" }, { "#", "M.read_rate()" },
  { "M.bumper()", "$() + M.get_level()", "level" },
}

-- Returns the sources of the module and of the script, and the names of the state that may explain a difference. The
-- script returns the job, which returns a text and an instance, and a function that makes an instance.
return function(random, number)
  local function pick(list) return list[random(#list)] end
  local function finish(text) return (text:gsub("@", number):gsub("#", function() return random(9) end)) end
  local in_module, in_script = pick(HOMES)(pick(CLASSES))
  local lines, uses, causes, is_exact = { "local M = require 'program@'", in_script }, {}, {}, random(2) == 1
  for _ = 1, random(6) - 1 do
    local change = pick(CHANGES)
    lines[#lines + 1] = change[1]
    for i = 2, is_exact and 0 or #change do causes[change[i]] = true end
  end
  for i = 1, random(4) do
    local use = pick((is_exact or random(3) == 1) and EXACT or STATEFUL)
    lines[#lines + 1], uses[i] = ("local v%d = %s"):format(i, use[1]), "tostring(" .. use[2]:gsub("%$", "v" .. i) .. ")"
    if use[3] then causes[use[3]] = true end
  end
  lines[#lines + 1] = ("return function() return table.concat({ %s }, ' '), new(7) end, new")
    :format(table.concat(uses, ", "))
  return finish(MODULE .. in_module .. "return M"), finish(table.concat(lines, "\n")), causes
end
