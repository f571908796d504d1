-- Paths through the graph of the live heap, in words.

local steps = require "holdall.steps"
local wording = require "holdall.wording"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

local paths = { KEPT_STEPS = 8 } -- at each end of a long path

local LONGEST_NAME = 60
local MOST_PATHS = 100
local MOST_HOLDERS = 64 -- of an object, of those, and so on, for which other ways are looked for

local SCALARS = { ["true"] = "[true]", ["false"] = "[false]", userdata = steps.object_key "userdata" }
local TYPES = { tensor = "userdata", buffer = "userdata", coroutine = "thread" }

---@class holdall.Route
---@field path string
---@field closure? string where the last function on the path was defined

---@param graph holdall.HeapGraph
---@param step string
---@param key any
---@param key_node holdall.Node?
---@return string word
---@return string? place of a variable, which is named once the indexing of that variable ends
function paths.word_step(graph, step, key, key_node)
  if step == "field" and key == nil then
    local kind = graph:node(key_node --[[@as holdall.Node]])
    return steps.object_key(TYPES[kind] or kind)
  end
  if step == "item" or step == "field" then return steps.key(key) end
  if step == "scalar field" then return SCALARS[key] or steps.key(tonumber(key)) end
  if step == "upvalue" then return steps.arrow(step, wording.printable(key, LONGEST_NAME)) end
  if step == "named" then return key ~= "" and steps.arrow(key) or "" end
  if step ~= "local" and step ~= "temporary" then return steps.arrow(step) end
  local name, place = key:match "^([^\n]*)\n(.*)$"
  return steps.arrow(wording.printable(name, LONGEST_NAME)), place ~= "" and " in " .. wording.printable(place) or nil
end

---The links from a root to a node, last first; `false` stands for those left out of a long path.
---@param graph holdall.HeapGraph
---@param node holdall.Node
---@return (holdall.Link|false)[]
function paths.links_to(graph, node)
  local links = {}
  while node ~= 0 do
    local parent, depth, head, _, _, _, link = graph:step(node)
    if #links == paths.KEPT_STEPS and head ~= node then
      links[#links + 1], node = false, head
    else
      links[#links + 1], node = link, depth == 1 and 0 or parent --[[@as holdall.Node]]
    end
  end
  return links
end

---Adds a step to a path, whose place is yet to be written.
---@param path string
---@param place string?
---@param word string
---@param next_place string?
---@return string path
---@return string? place
function paths.extend(path, place, word, next_place)
  if word:sub(1, 4) ~= " -> " then return path .. word, place end
  return path == "" and word:sub(5) or path .. (place or "") .. word, next_place
end

---@param start string what the path goes on from
---@param links (holdall.Link|false)[] last first
---@param word_link fun(link: holdall.Link): string, string?
---@return string
function paths.join(start, links, word_link)
  local path, place = start, nil
  for index = #links, 1, -1 do
    local link = links[index]
    if link then path, place = paths.extend(path, place, word_link(link)) else path = path .. " ... " end
  end
  return path .. (place or "")
end

---@param graph holdall.HeapGraph
---@param links (holdall.Link|false)[] last first
---@return holdall.Route
local function word_route(graph, links)
  local line = ""
  local path = paths.join("", links, function(link)
    local holder, _, step, key, key_node = graph:link(link)
    if step == "upvalue" then line = graph:detail(holder) end
    return paths.word_step(graph, step, key, key_node)
  end)
  return { path = path, closure = line:find ":%d+$" and wording.printable(line) or nil }
end

---The way by which a node was first reached; nil if it is not alive.
---@param graph holdall.HeapGraph
---@param node holdall.Node?
---@return holdall.Route?
function paths.first(graph, node)
  return node and graph:step(node) and word_route(graph, paths.links_to(graph, node))
end

---A test for whether a node's own path passes through any of a set.
---@param graph holdall.HeapGraph
---@param passes table<holdall.Node, boolean> the set, to which answers are added
---@param node holdall.Node
---@return boolean
local function passes_through(graph, passes, node)
  local way = {}
  while passes[node] == nil do
    local parent, depth = graph:step(node)
    way[#way + 1], node = node, depth == 1 and 0 or parent --[[@as holdall.Node]]
  end
  for _, passed in ipairs(way) do passes[passed] = passes[node] end
  return passes[node]
end

---Objects to which other ways are beside the point: nobody would let go of a root or a module.
---@param graph holdall.HeapGraph
---@return table<holdall.Node, true>
local function landmarks(graph)
  local nodes = { [0] = true }
  for _, link in ipairs(graph:links_from(0)) do
    local _, root, _, name = graph:link(link)
    nodes[root] = true
    for _, field in ipairs(name == "package.loaded" and graph:links_from(root) or {}) do
      nodes[select(2, graph:link(field))] = true
    end
  end
  return nodes
end

---The links into a node, but for those that only close a cycle.
---@param graph holdall.HeapGraph
---@param node holdall.Node
---@param onward holdall.Link[] from it to the subject, last first
---@return holdall.Link[]
local function links_into(graph, node, onward)
  local passes, links = { [0] = false, [node] = true }, {}
  for _, link in ipairs(onward) do passes[select(2, graph:link(link))] = true end
  for _, link in ipairs(graph:links_into(node)) do
    if not passes_through(graph, passes, (graph:link(link))) then links[#links + 1] = link end
  end
  return links
end

---@param first any[]
---@param second any[]
---@return any[]
local function concatenate(first, second) return table.move(second, 1, #second, #first + 1, { unpack(first) }) end

---A route through each reference to a node, then through each other reference to its nearest holders.
---@param graph holdall.HeapGraph
---@param subject holdall.Node
---@return holdall.Route[] routes
---@return integer left_out how many more were found
function paths.all(graph, subject)
  local routes, left_out, worded = {}, 0, {}
  local known, queue = landmarks(graph), { { node = subject, onward = {} } }
  for _, item in ipairs(queue) do
    local first_link = select(7, graph:step(item.node))
    for _, link in ipairs(links_into(graph, item.node, item.onward)) do
      local holder, _, step = graph:link(link)
      -- The first way to a holder is listed already, and a temporary does not outlast its statement.
      local is_new = link == first_link and item.node == subject or link ~= first_link and step ~= "temporary"
      if is_new and #routes == MOST_PATHS then
        left_out = left_out + 1
      elseif is_new then
        local route = word_route(graph, concatenate(concatenate(item.onward, { link }), paths.links_to(graph, holder)))
        if not worded[route.path] then worded[route.path], routes[#routes + 1] = true, route end
      end
      if not known[holder] and #queue < MOST_HOLDERS then
        known[holder], queue[#queue + 1] = true, { node = holder, onward = concatenate(item.onward, { link }) }
      end
    end
  end
  return routes, left_out
end

return paths
