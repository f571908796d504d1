-- A picture of all that is reachable in this state, breadth first, so that each object's first edge ends a short path.

local clear = require "table.clear"

local references = require "holdall.live.references"

-- Compiled code would keep what it saw alive.
require "holdall.interpreted"()

local is_object = references.is_object

---Objects and edges are numbered from 1. The roots' holder is 0.
---@class holdall.Heap: holdall.Visitor
---@field subject any an object whose own references are not followed
---@field objects any[]
---@field numbers table<any, integer>
---@field first_edges integer[] by object
---@field last_edges integer[] by object
---@field earlier_edges (integer|false)[] by edge: the one before it with the same target
---@field holders integer[] by edge
---@field targets integer[] by edge
---@field kinds holdall.ReferenceKind[] by edge
---@field labels any[] by edge
---@field private weak_fields { holder: integer, weak: any, target: any, kind: holdall.ReferenceKind, label: any }[]
---@field private holder integer the object whose references are being visited
---@field private expanded integer how many objects' references have been visited
local Heap = {}
Heap.__index = Heap

local TABLES = {
  "objects", "numbers", "first_edges", "last_edges", "earlier_edges", "holders", "targets", "kinds", "labels",
  "weak_fields",
}

function Heap:visit(target, kind, label)
  if not is_object(target) then return end
  local number, edge = self.numbers[target], #self.holders + 1
  if not number then
    number = #self.objects + 1
    self.objects[number], self.numbers[target], self.first_edges[number] = target, number, edge
  elseif not self.subject then
    return -- other ways to an object matter only to `why`
  end
  self.holders[edge] = kind == "stack" and label.is_root and 0 or self.holder
  self.targets[edge], self.kinds[edge], self.labels[edge] = number, kind, label
  self.earlier_edges[edge], self.last_edges[number] = self.last_edges[number] or false, edge
end

---The strong half of a weak table's field, which lasts for as long as something holds the weak half.
function Heap:visit_while(weak, target, kind, label)
  table.insert(self.weak_fields, { holder = self.holder, weak = weak, target = target, kind = kind, label = label })
end

---The holder through which an object was first reached.
---@param number integer
---@return integer
function Heap:parent(number) return self.holders[self.first_edges[number]] end

---@private
function Heap:expand()
  while self.expanded < #self.objects do
    self.expanded = self.expanded + 1
    self.holder = self.expanded
    local object = self.objects[self.holder]
    if not rawequal(object, self.subject) then references.from_object(self, object) end
  end
end

---Forgets all but the first objects, edges and weak fields.
---@private
---@param objects integer
---@param edges integer
---@param weak_fields integer
function Heap:rewind(objects, edges, weak_fields)
  for edge = #self.holders, edges + 1, -1 do
    self.last_edges[self.targets[edge]], self.holders[edge] = self.earlier_edges[edge], nil
  end
  for number = #self.objects, objects + 1, -1 do
    self.numbers[self.objects[number]], self.objects[number] = nil, nil
  end
  for field = #self.weak_fields, weak_fields + 1, -1 do self.weak_fields[field] = nil end
  self.expanded = objects
end

---LuaJIT has no ephemerons: the value under a weak key is marked in any case, and may itself keep that key alive.
---So do as its cycles would: follow every field, drop those whose weak half was not reached, and repeat.
---@private
function Heap:follow_weak_fields()
  local objects, edges, weak_fields = #self.objects, #self.holders, #self.weak_fields
  local dead = {}
  repeat
    self:rewind(objects, edges, weak_fields)
    for _, field in ipairs(self.weak_fields) do
      if not dead[field.weak] then
        self.holder = field.holder
        self:visit(field.target, field.kind, field.label)
        self:expand()
      end
    end
    local settled = true
    for _, field in ipairs(self.weak_fields) do
      if not self.numbers[field.weak] and not dead[field.weak] then dead[field.weak], settled = true, false end
    end
  until settled
end

---@package
---@generic T
---@param use fun(heap: holdall.Heap): T
---@return T
function Heap:build(use)
  for _, name in ipairs(TABLES) do self[name] = {} end
  for _, visit_roots in ipairs(references.roots) do
    self.holder = 0
    visit_roots(self)
    self:expand()
  end
  self:follow_weak_fields()
  return use(self)
end

local heap = {}

---@return boolean
function heap.is_collecting()
  return collectgarbage "isrunning" == true ---@diagnostic disable-line: param-type-mismatch
end

---Returns what `use` makes of the heap, which is valid only during that call. The collector rests meanwhile.
---@generic T
---@param boundary function the public function that is running: it, and all that it called, hold nothing
---@param subject any an object of which every holder is wanted, or nil
---@param use fun(heap: holdall.Heap): T
---@return T
function heap.inspect(boundary, subject, use)
  local walk = setmetatable({ boundary = boundary, subject = subject, expanded = 0 }, Heap)
  local was_collecting = heap.is_collecting()
  collectgarbage "stop"
  local ok, result = pcall(Heap.build, walk, use)
  clear(walk) -- a stale stack slot may keep this table for a while
  collectgarbage(was_collecting and "restart" or "stop") -- leaving compiled code may have started it
  if not ok then error(result, 0) end
  return result
end

return heap
