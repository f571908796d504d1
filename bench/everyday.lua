-- What ordinary programs hold. Each shape builds its value, and the metatables that string.buffer must be told of.

local ffi = require "ffi"
local holdall = require "holdall"

---@class bench.Shape
---@field name string
---@field build fun(): any, table[]?
---@field small? boolean whether it is a single message
---@field needs? string a module

local ROWS = 20000

---@param row fun(i: integer): any
---@return any[]
local function rows(row)
  local list = {}
  for i = 1, ROWS do list[i] = row(i) end
  return list
end

---@param name string? to register it under
---@return table
local function new_class(name)
  local Class = { describe = function(self) return self.x end }
  Class.__index = Class
  if name then
    holdall.register(name, false)
    holdall.register(name, Class)
  end
  return Class
end

---@param name string?
---@return table[], table[]
local function units(name)
  local Unit = new_class(name)
  return rows(function(i) return setmetatable({ x = i, y = i + 0.5, hp = 3 }, Unit) end), { Unit }
end

---@type bench.Shape[]
local shapes = {}

---@param name string
---@param build fun(): any, table[]?
---@return bench.Shape
local function add(name, build)
  shapes[#shapes + 1] = { name = name, build = build }
  return shapes[#shapes]
end

---@param name string
---@param row fun(i: integer): any
local function add_rows(name, row) add(name, function() return rows(row) end) end

add("a script's class", function() return units() end)
add("a registered class", function() return units "bench.Unit" end)
add("a module's class", function()
  local List = require "pl.List"
  return rows(function(i) return List { i, i + 1 } end), { List }
end).needs = "pl.List"
add_rows("64-bit ids", function(i) return { id = ffi.new("int64_t", i), count = i } end)
add_rows("optional fields", function(i)
  local row, present = { id = i }, i * 7919
  for field = 1, 12 do row["field" .. field] = math.floor(present / 2 ^ field) % 2 == 1 and field or nil end
  return row
end)
add_rows("items and fields", function(i) return { i, i + 1, tag = "Op", line = i } end)
add_rows("points", function(i) return { i + 0.25, i + 0.75 } end)
add_rows("paths", function(i) return "project/source/part_" .. i % 97 .. "/module_" .. i .. "/file.lua" end)
add_rows("keys used once", function(i) return { ["user" .. i] = i } end)
add("sparse ids", function()
  local map = {}
  for i = 1, ROWS do map[37 * i] = i end
  return map
end)
add("a set of tables", function()
  local set = {}
  for i = 1, ROWS do set[{ i }] = true end
  return set
end)
add("a grid from 0", function()
  local grid = {}
  for cell = 0, 200 * 200 - 1 do
    local y, x = math.floor(cell / 200), cell % 200
    grid[y] = grid[y] or {}
    grid[y][x] = x * y % 7
  end
  return grid
end)
add("a nested message", function()
  return { op = "move", id = 7, position = { x = 1.5, y = 2 }, tags = { "a", "b" } }
end).small = true
add("one instance", function()
  local Event = new_class "bench.Event"
  return setmetatable({ kind = "hit", target = 12, x = 1.5, y = 2, hp = 3 }, Event), { Event }
end).small = true

return shapes
