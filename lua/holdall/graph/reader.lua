-- The graph of a message, which lives in C: src/lua/audit/graph_binding.c and its neighbours have these methods.
-- A node is an integer, and the root is 0. Texts are raw bytes, cut at 256.

---@alias holdall.Node integer

---@alias holdall.Step "item"|"field"|"upvalue"|"global"|"environment"|"metatable"|"key"|"storage"|"class"|"state"
---| "serialized"|"coroutine"|"body"|"frame"|"function"|"handler"|"local"|"vararg"

---One instruction's use of a variable.
---@class holdall.Use
---@field variable string|integer the name of a global, or the index of an upvalue
---@field action "reads field"|"sets field"|"reads"|"assigns"
---@field field string?

---@class holdall.FieldTotal: holdall.AuditField
---@field node holdall.Node the first object under that name

---@class holdall.Graph
---The bytes as a string, those of the storages, the number of objects, and that of nodes.
---@field totals fun(self): integer, integer, integer, integer
---Its kind, own and retained bytes, its dominator, and whether several references lead to it.
---@field node fun(self, node: holdall.Node): holdall.ObjectKind|"globals", integer, integer, holdall.Node?, boolean
---The heaviest that it dominates; the number and the bytes of the others, and their kind if they have one.
---@field children fun(self, node: holdall.Node, limit?: number): holdall.Node[], integer, integer, holdall.ObjectKind?
---@field largest fun(self, limit?: number): holdall.Node[]
---The length of the way down through heaviest children, and the node on it that adds most.
---@field follow_heaviest fun(self, node: holdall.Node): integer, holdall.Node
---The bytes of all that `starts` reach, counted only until they exceed what `bound` retains.
---@field reach fun(self, starts: holdall.Node[], bound: holdall.Node): integer
---The nodes of a kind, that retain `least` bytes or more.
---@field select fun(self, kind: string?, least: number?): holdall.Node[]
---The format's object number of each node of a kind.
---@field numbers fun(self, kind: string): table<holdall.Node, integer>
---Rows of four: a function, its prototype, the index of an upvalue or 0 for the environment, and the node there.
---Of upvalues, only those that hold something of a module, or a table that retains `large` bytes.
---@field captures fun(self, large: number): integer[]
---@field forbidden_cycles fun(self): holdall.Node[]
---The names of the fields that weigh `least` bytes or more in all.
---@field field_totals fun(self, least: number): holdall.FieldTotal[]
---The end of its shortest path: the node before it, its depth, the node that its first few steps lead to, the step, and
---the step's index or plain key, or else the node of the key.
---@field step fun(self, node: holdall.Node): holdall.Node?, integer, holdall.Node, holdall.Step, any, holdall.Node?
---Its items and fields, its metatable, and whether anything but upvalues and globals holds it.
---@field table fun(self, node: holdall.Node): integer, integer, holdall.Node?, boolean
---@field holds_numbers fun(self, node: holdall.Node): boolean
---What each string key has: a node, a short string, or else true. Empty but for a table or a function's globals.
---@field fields fun(self, node: holdall.Node): table<string, holdall.Node|string|true>
---@field string fun(self, node: holdall.Node): string, integer
---Where all of its bytes are, for as long as the graph lives, and their number.
---@field string_bytes fun(self, node: holdall.Node): lightuserdata, integer
---A tensor's storage, the bytes of its elements, and perhaps those of all views of that storage.
---@field view fun(self, node: holdall.Node): holdall.Node?, number, number?
---Rows of three for each string that is a key: itself, the first table that has it, and the node there or -1.
---@field field_names fun(self): any[]
---Its dtype, its shape, and whether it was Torch7's.
---@field tensor fun(self, node: holdall.Node): string, integer[], boolean
---The number of its views, their bytes, and its size before compaction.
---@field storage fun(self, node: holdall.Node): integer, number, integer
---For cdata, a name, a blocker or a built object: the name of its form, its labels, and the node of its class.
---@field form fun(self, node: holdall.Node): string, string[], holdall.Node?
---For a coroutine or a frame: the name of its form, and the count of its items; for a Lua frame, its function and line.
---@field coroutine fun(self, node: holdall.Node): string, integer, holdall.Node?, integer?
---@field prototype fun(self, node: holdall.Node): holdall.Node
---A prototype's chunk name, first line, names of upvalues and uses; nothing if its dump cannot be read.
---@field code fun(self, prototype: holdall.Node): string?, integer?, string[]?, holdall.Use[]?
---Frees it without waiting for the collector.
---@field free fun(self)

---@type { read: fun(message: userdata, compact: boolean, weighs_storages: boolean, stored?: boolean): holdall.Graph }
local reader = { read = require("holdall.core").graph }

return reader
