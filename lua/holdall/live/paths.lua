-- Paths through a picture of the heap, in words.

local steps = require "holdall.steps"
local wording = require "holdall.wording"

local paths = {}

local KEPT_STEPS = 8 -- at each end of a long path
local MOST_PATHS = 100
local MOST_HOLDERS = 64 -- of an object, of those, and so on, for which other ways are looked for

---@class holdall.Route
---@field path string
---@field closure? string where the last function on the path was defined

---For each object that lies deep, the one on its path at which the kept steps end.
---@type table<holdall.Heap, integer[]>
local heads_by_heap = setmetatable({}, { __mode = "k" })

---@param heap holdall.Heap
---@return integer[]
local function heads(heap)
  if not heads_by_heap[heap] then
    local found, depths = {}, { [0] = 0 }
    for number = 1, #heap.objects do
      local above = heap:parent(number)
      depths[number] = depths[above] + 1
      found[number] = depths[number] <= KEPT_STEPS and number or found[above]
    end
    heads_by_heap[heap] = found
  end
  return heads_by_heap[heap]
end

---The edges from a root to an object, last first; `false` stands for those left out of a long path.
---@param heap holdall.Heap
---@param number integer
---@return (integer|false)[]
local function edges_to(heap, number)
  local edges = {}
  while number ~= 0 do
    if #edges == KEPT_STEPS and heads(heap)[number] ~= number then
      edges[#edges + 1], number = false, heads(heap)[number]
    end
    edges[#edges + 1], number = heap.first_edges[number], heap:parent(number)
  end
  return edges
end

---@param heap holdall.Heap
---@param edge integer
---@return string step
---@return string? place
local function word_step(heap, edge)
  local kind, label = heap.kinds[edge], heap.labels[edge]
  if kind == "upvalue" then return "upvalue " .. wording.printable(label, 60) end
  if kind ~= "stack" then return label end
  return wording.printable(label.name, 60), label.place and " in " .. wording.printable(label.place)
end

---@param heap holdall.Heap
---@param edges (integer|false)[] last first
---@return holdall.Route
local function word_route(heap, edges)
  local path, place, closure = "", nil, nil
  for index = #edges, 1, -1 do
    local edge = edges[index]
    if not edge then
      path = path .. " ... "
    elseif heap.kinds[edge] == "field" then
      path = path .. steps.key(heap.labels[edge])
    else
      path = path == "" and path or path .. (place or "") .. " -> "
      local step
      step, place = word_step(heap, edge)
      path = path .. step
      if heap.kinds[edge] == "upvalue" then closure = debug.getinfo(heap.objects[heap.holders[edge]], "S") end
    end
  end
  return {
    path = path .. (place or ""),
    closure = closure and closure.linedefined > 0 and wording.printable(closure.short_src) .. ":" .. closure.linedefined
      or nil,
  }
end

---The way by which an object was first reached; nil if it was not.
---@param heap holdall.Heap
---@param object any
---@return holdall.Route?
function paths.first(heap, object)
  local number = heap.numbers[object]
  return number and word_route(heap, edges_to(heap, number))
end

---A test for whether an object's own path passes through any of a set.
---@param heap holdall.Heap
---@param passes table<integer, boolean> the set, to which answers are added
---@param number integer
---@return boolean
local function passes_through(heap, passes, number)
  local known = number
  while passes[known] == nil do known = heap:parent(known) end
  while number ~= known do passes[number], number = passes[known], heap:parent(number) end
  return passes[known]
end

---Objects to which other ways are beside the point: nobody would let go of them.
---@param heap holdall.Heap
---@return table<integer, true>
local function landmarks(heap)
  local numbers = { [0] = true }
  for _, module in next, rawget(debug.getregistry(), "_LOADED") do
    if heap.numbers[module] then numbers[heap.numbers[module]] = true end
  end
  for edge, holder in ipairs(heap.holders) do
    if holder == 0 and heap.kinds[edge] == "named" then numbers[heap.targets[edge]] = true end
  end
  return numbers
end

---The edges into an object, in the order found, but for those that only close a cycle.
---@param heap holdall.Heap
---@param number integer
---@param onward integer[] the edges from it to the subject, last first
---@return integer[]
local function edges_into(heap, number, onward)
  local passes, all, edges = { [0] = false, [number] = true }, {}, {}
  for _, edge in ipairs(onward) do passes[heap.targets[edge]] = true end
  local edge = heap.last_edges[number]
  while edge do all[#all + 1], edge = edge, heap.earlier_edges[edge] end
  for index = #all, 1, -1 do
    if not passes_through(heap, passes, heap.holders[all[index]]) then edges[#edges + 1] = all[index] end
  end
  return edges
end

---Whether an edge is a second way to its target, and one that outlasts the statement that is running.
---@param heap holdall.Heap
---@param edge integer
---@return boolean
local function is_other_way(heap, edge)
  local is_temporary = heap.kinds[edge] == "stack" and heap.labels[edge].name == "temporary"
  return edge ~= heap.first_edges[heap.targets[edge]] and not is_temporary
end

---@param first any[]
---@param second any[]
---@return any[]
local function join(first, second) return table.move(second, 1, #second, #first + 1, { unpack(first) }) end

---A route through each reference to the heap's subject, then through each other reference to its nearest holders.
---@param heap holdall.Heap
---@return holdall.Route[] routes
---@return integer left_out how many more were found
function paths.all(heap)
  local routes, left_out, worded = {}, 0, {}
  local known, queue = landmarks(heap), { { number = heap.numbers[heap.subject], onward = {} } }
  for _, item in ipairs(queue[1].number and queue or {}) do
    for _, edge in ipairs(edges_into(heap, item.number, item.onward)) do
      local holder = heap.holders[edge]
      local is_new = is_other_way(heap, edge) or edge == heap.first_edges[queue[1].number]
      if is_new and #routes == MOST_PATHS then
        left_out = left_out + 1
      elseif is_new then
        local route = word_route(heap, join(join(item.onward, { edge }), edges_to(heap, holder)))
        if not worded[route.path] then worded[route.path], routes[#routes + 1] = true, route end
      end
      if not known[holder] and #queue < MOST_HOLDERS then
        known[holder], queue[#queue + 1] = true, { number = holder, onward = join(item.onward, { edge }) }
      end
    end
  end
  return routes, left_out
end

return paths
