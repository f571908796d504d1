---@meta _
-- What an audit returns.

---@alias holdall.ObjectKind
---| "table"
---| "function"
---| "string" # of 32 bytes or more
---| "tensor"
---| "storage"
---| "coroutine" # or a function from `coroutine.wrap`
---| "frame" # of a coroutine
---| "cdata"
---| "object" # built by hooks, or a Torch7 object
---| "name" # what goes by name
---| "blocker" # an unsendable value
---| "userdata" # this and the rest only in a snapshot, where every string is an object
---| "buffer" # a string.buffer
---| "prototype" # a function's bytecode and constants
---| "trace" # compiled code
---| "vm" # LuaJIT's own state
---| "roots"

---@class holdall.AuditObject
---@field path string the shortest one from the root
---@field kind holdall.ObjectKind what it is
---@field description string such as "function, train.lua:31" or "tensor float64[60000x784]"
---@field self integer the bytes that it takes itself
---@field retained integer with those of all that only it keeps reachable
---@field viewed integer? of a tensor: its part of its storage's bytes

---@class holdall.AuditBlocker
---@field path string where the unsendable value is
---@field reason string what it is, and what to do
---@field source string? the file and line of the function that holds it

---@class holdall.AuditGlobal
---@field name string of the global
---@field read boolean whether a function reads it
---@field written boolean whether a function assigns it
---@field travels boolean whether the sender's value is sent

---@class holdall.AuditName
---@field name string what the receiver must have
---@field kind "module"|"registered"|"torch class" where the receiver looks for it
---@field path string where it is used

---@class holdall.AuditField
---@field name string
---@field count integer of the objects that stand under that name
---@field bytes integer with what they hold, but for what has a name of its own

---@alias holdall.WarningKind
---| "captured_table"|"small_view"|"hidden_globals"|"stand_in"
---| "shrunk_storage"
---| "module_state"|"module_local"|"whole_module"|"shared_write"
---| "outside" # only in a snapshot

---@class holdall.AuditWarning
---@field kind holdall.WarningKind which warning it is
---@field path string what it is about
---@field message string what is wrong, and what to do

---`tostring` gives a summary that fits a screen.
---@class holdall.Report
---@field bytes integer exactly `#holdall.encode(value, options)`
---@field storage_bytes integer the part of `bytes` that sharing would not copy
---@field overhead integer the part of `bytes` that is in no object
---@field count integer `#objects`, without building them
---@field max_bytes number? the option, if it was given
---@field file_bytes integer? the size of the file, from `audit_file`
---@field objects holdall.AuditObject[] by `retained`, largest first; built on first use
---@field by_field holdall.AuditField[] the names that several fields have, heaviest first
---@field blockers holdall.AuditBlocker[] every unsendable value
---@field globals holdall.AuditGlobal[] every global that the functions name
---@field by_name holdall.AuditName[] what the receiver must have itself
---@field warnings holdall.AuditWarning[] what is probably not meant
---@field advice string[] ways to make it smaller
local Report = {}

---The whole report as a JSON object. Needs lua-cjson.
---@return string
function Report:json() end

---The whole report as one self-contained page. Needs lua-cjson.
---@return string
function Report:html() end
