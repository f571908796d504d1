-- The graph of the live heap, which one walk in C makes: src/lua/live/snapshot_object.c has these methods, beside the
-- rankings of holdall.Graph. Nodes and links are integers, and the root is 0. Texts are raw bytes.

local ffi = require "ffi"

local core = require "holdall.core"
local portable = require "holdall.live.portable"

-- Leaving compiled code can start a stopped collector.
require "holdall.interpreted"()

---@alias holdall.Link integer

---@class holdall.FoundStorage
---@field node holdall.Node which has no step if only garbage holds it
---@field id integer? nil for Torch7's
---@field data number the address of its bytes
---@field bytes integer
---@field description string for Torch7's, that of a tensor on it
---@field has_surplus boolean whether Torch7's has more references than the walk found holders
---@field is_in_c_heap boolean

---@class holdall.HeapGraph: holdall.Graph
---Adds the dominator tree, without which `node` gives only a kind and a size.
---@field weigh fun(self)
---The text of a string, a function's line or a tensor's shape, or the number of a cdata's type.
---@field detail fun(self, node: holdall.Node): any
---@field field fun(self, table: holdall.Node, key: string): holdall.Node?
---As for a message, and then the link; nothing if the node is not alive.
---@field step fun(self, node: holdall.Node): holdall.Node?, integer, holdall.Node, string, any, integer?, holdall.Link
---Its holder, or 0 where a path starts anew; its target; and as for `step`.
---@field link fun(self, link: holdall.Link): holdall.Node, holdall.Node, string, any, holdall.Node?
---@field links_from fun(self, node: holdall.Node): holdall.Link[]
---That of the node's path comes first.
---@field links_into fun(self, node: holdall.Node): holdall.Link[]
---@field storages fun(self): holdall.FoundStorage[]
---The bytes below each node that has `least` or more, beside those of the listed ones further down. Not once weighed.
---@field bulk fun(self, least: integer): table<holdall.Node, integer>
---Rows of three: a group, its count and its bytes.
---@field groups fun(self, part: holdall.HeapPart): integer[]
---Its group, and whether it is incidental.
---@field group_of fun(self, node: holdall.Node): integer, boolean
---Makes one node incidental, once the graph has been weighed.
---@field excuse fun(self, node: holdall.Node)
---Its kind, its rule, and a line, a type, a class, or the keys and the number of fields.
---@field group fun(self, group: integer): string, "kind"|"detail"|"list"|"class", any, integer?
---For each node of a set, the first link that calls it by a name.
---@field naming_links fun(self, nodes: table<holdall.Node, true>): table<holdall.Node, holdall.Link>

---@alias holdall.HeapPart
---| "all"
---| "program"
---| "incidental" # the room in weak tables and running stacks, and what only compiled code, LuaJIT or holdall keeps

---@class holdall.Heap
---@field graph holdall.HeapGraph
---@field subject holdall.Node?
---@field is_exact boolean false on the portable path, where sizes are estimates and garbage is not seen
---@field type_names table<integer, string> of cdata

local graphs = {}

---@return boolean
function graphs.is_collecting()
  return collectgarbage "isrunning" == true ---@diagnostic disable-line: param-type-mismatch
end

---Calls `work` while the collector rests, and returns its result.
---@generic T
---@param work fun(...): T
---@param ... any
---@return T
function graphs.without_collector(work, ...)
  local was_collecting = graphs.is_collecting()
  collectgarbage "stop"
  local ok, result = pcall(work, ...)
  collectgarbage(was_collecting and "restart" or "stop") -- leaving compiled code may have started it
  if not ok then error(result, 0) end
  return result
end

---@param boundary function
---@param start { root: any, subject: any }
---@return holdall.Heap
local function walk(boundary, start)
  local samples, type_names = {}, {}
  local graph, subject, is_exact = core.snapshot(start.root, start.subject, boundary, core.main_thread(),
    ffi.abi "gc64", portable.new(), samples)
  for number, sample in next, samples do
    local ctype = type(sample) == "cdata" and ffi.typeof(sample)
    type_names[number] = ctype and tonumber(ctype) == number and ("%s"):format(ctype):match "^ctype<(.*)>$" or "ctype"
  end
  start.root, start.subject = nil, nil -- a stale stack slot may keep this table for a while
  return { graph = graph, subject = subject, is_exact = is_exact, type_names = type_names }
end

---Walks all that this state holds, or all that `start.root` reaches. The references of `start.subject` are not
---followed. A table whose metatable has `is_holdall_report` is left out, unless there is a subject.
---@param boundary function the public function that is running: it, and all that it called, hold nothing
---@param start { root: any, subject: any }
---@return holdall.Heap
function graphs.take(boundary, start)
  if core.tuned then return walk(boundary, start) end -- which holds the collector back without upsetting its pace
  return graphs.without_collector(walk, boundary, start)
end

return graphs
