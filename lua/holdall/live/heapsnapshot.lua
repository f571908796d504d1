-- Writes a snapshot in V8's .heapsnapshot format, which is JSON: flat lists of nodes and of edges, and their strings.

local output = require "holdall.files.output"
local paths = require "holdall.live.paths"
local wording = require "holdall.wording"

local heapsnapshot = {}

local NODE_FIELDS = 7
local ROWS_AT_ONCE = 10000

local HEADER = [[{"snapshot":{"meta":{
"node_fields":["type","name","id","self_size","edge_count","trace_node_id","detachedness"],
"node_types":[["hidden","array","string","object","code","closure","regexp","number","native","synthetic",
"concatenated string","sliced string","symbol","bigint"],"string","number","number","number","number","number"],
"edge_fields":["type","name_or_index","to_node"],
"edge_types":[["context","element","property","internal","hidden","shortcut","weak"],"string_or_number","node"],
"trace_function_info_fields":["function_id","name","script_name","script_id","line","column"],
"trace_node_fields":["id","function_info_index","count","size","children"],
"sample_fields":["timestamp_us","last_assigned_id"],"location_fields":["object_index","script_id","line","column"]},
"node_count":%d,"edge_count":%d,"trace_function_count":0},
"trace_function_infos":[],"trace_tree":[],"samples":[],"locations":[] ]]

-- Places in the header's lists. The tools group objects and native ones by name, and all others by type; so a function,
-- whose name is its line, is an object.
local NODE_TYPES = { string = 2, prototype = 4, trace = 4, storage = 8, vm = 8, roots = 9 }
local OBJECT = 3
local EDGE_TYPES = { upvalue = 0, ["local"] = 0, item = 1, field = 2, ["scalar field"] = 2 }
local ELEMENT, INTERNAL = 1, 3

-- Objects have no identity that lasts, and the tools would take equal ids in two files for one object.
local next_id = 1

---@class holdall.HeapsnapshotWriter
---@field tree holdall.LiveTree
---@field nodes holdall.Node[]
---@field offsets table<holdall.Node, integer> in the list of nodes
---@field strings string[]
---@field string_numbers table<string, integer>

---@param writer holdall.HeapsnapshotWriter
---@param text string printable
---@return integer
local function intern(writer, text)
  if not writer.string_numbers[text] then
    writer.string_numbers[text], writer.strings[#writer.strings + 1] = #writer.strings, text
  end
  return writer.string_numbers[text]
end

---@param writer holdall.HeapsnapshotWriter
---@param node holdall.Node
---@return string
local function node_row(writer, node)
  local graph = writer.tree.graph
  local kind, bytes = graph:node(node)
  local name = kind == "string" and wording.printable(graph:detail(node)) or writer.tree:group_name(node)
  next_id = next_id % 2 ^ 31 + 2
  return ("%d,%d,%d,%.0f,%d,0,0"):format(NODE_TYPES[kind] or OBJECT, intern(writer, name), next_id, bytes,
    #graph:links_from(node))
end

---@param writer holdall.HeapsnapshotWriter
---@param node holdall.Node
---@return string?
local function edge_rows(writer, node)
  local graph, rows = writer.tree.graph, {}
  for index, link in ipairs(graph:links_from(node)) do
    local _, target, step, key, key_node = graph:link(link)
    local edge_type = EDGE_TYPES[step] or INTERNAL
    if edge_type ~= ELEMENT then
      local word, place = paths.word_step(graph, step, key, key_node)
      word = word:match "^%.(.*)" or word:match "^ %-> (.*)" or word
      key = intern(writer, (word ~= "" and word or "constant") .. (place or ""))
    end
    rows[index] = ("%d,%.0f,%d"):format(edge_type, key, writer.offsets[target])
  end
  return rows[1] and table.concat(rows, ",\n")
end

---@param text string printable
---@return string
local function quote(_, text) return '"' .. text:gsub('["\\]', "\\%0") .. '"' end

---@param out holdall.Output
---@param writer holdall.HeapsnapshotWriter
---@param name string
---@param items any[]
---@param word fun(writer: holdall.HeapsnapshotWriter, item: any): string?
local function write_list(out, writer, name, items, word)
  out:string(',\n"' .. name .. '":[')
  local separator = ""
  for first = 1, #items, ROWS_AT_ONCE do
    local rows = {}
    for index = first, math.min(first + ROWS_AT_ONCE - 1, #items) do rows[#rows + 1] = word(writer, items[index]) end
    if #rows > 0 then
      out:string(separator .. table.concat(rows, ",\n"))
      separator = ",\n"
    end
  end
  out:string "]"
end

---@param tree holdall.LiveTree
---@param path string
function heapsnapshot.write(tree, path)
  local writer = { tree = tree, nodes = tree.graph:select(), offsets = {}, strings = {}, string_numbers = {} }
  local edge_count = 0
  for index, node in ipairs(writer.nodes) do
    writer.offsets[node], edge_count = (index - 1) * NODE_FIELDS, edge_count + #tree.graph:links_from(node)
  end
  output.write(path, function(out)
    out:string(HEADER:format(#writer.nodes, edge_count))
    write_list(out, writer, "nodes", writer.nodes, node_row)
    write_list(out, writer, "edges", writer.nodes, edge_rows)
    write_list(out, writer, "strings", writer.strings, quote)
    out:string "}\n"
  end)
end

return heapsnapshot
