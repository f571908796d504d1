---@meta _
-- What `snapshot`, `census`, `leaks`, `why` and `diff` return. `tostring` gives a summary of each.

---@alias holdall.StorageState
---| "reachable" # from this state's globals, registry or stacks
---| "waiting" # only garbage holds it
---| "outside" # something holds it that is no object of this state

---@class holdall.LiveStorage
---@field id integer? never that of another storage of this process; nil for Torch7's
---@field bytes integer its size
---@field kind holdall.StorageKind|"torch" where its memory comes from
---@field source string? the file and line that made it
---@field description string? of Torch7's: the type and shape of a tensor on it
---@field state holdall.StorageState why it is alive
---@field outside boolean whether it is held outside this state, even if it is also reachable
---@field path string? to a holder, if it is reachable
---@field closure string? where the last function on the path was defined

---@class holdall.LuaBulk
---@field path string
---@field closure string? where the last function on the path was defined
---@field bytes integer

---@class holdall.Census
---@field lua_bytes integer of this state's own heap, garbage included
---@field lua_bulk holdall.LuaBulk[] the objects that hold 1 MiB or more of that, largest first
---@field count integer the number of the process's storages
---@field bytes integer their total size
---@field storages holdall.LiveStorage[] largest first

---@class holdall.Group
---@field name string a class, a function's defining line, a set of keys, or a kind
---@field count integer
---@field bytes integer that its objects take themselves

---@class holdall.GroupChange: holdall.Group whose count and bytes are the changes
---@field path string? where most of its new or larger objects are

---@class holdall.Snapshot
---@field bytes integer `lua_bytes + storage_bytes`
---@field lua_bytes integer of the live objects in Lua's heap
---@field storage_bytes integer of the storages that they hold, Torch7's too
---@field count integer `#objects`, without building them
---@field objects holdall.AuditObject[] by `retained`, largest first; built on first use
---@field groups holdall.Group[] largest first
---@field warnings holdall.AuditWarning[] Torch7's storages that have more references than Lua explains
local Snapshot = {}

---The whole snapshot as a JSON object. Needs lua-cjson.
---@return string
function Snapshot:json() end

---The snapshot as one self-contained page. Needs lua-cjson.
---@return string
function Snapshot:html() end

---Writes the .heapsnapshot file that Chrome's and VS Code's memory tools open.
---@param path string
function Snapshot:write_heapsnapshot(path) end

---@class holdall.Leaks
---@field [integer] holdall.LiveStorage the storages that stayed, largest first
---@field lua_bytes integer what stayed in Lua's heap
---@field groups holdall.GroupChange[] what that is
---@field native_bytes integer? what stayed in the C heap beyond the storages; nil if the allocator keeps no count

---@class holdall.Why
---@field [integer] string the paths to the object
---@field left_out integer how many more paths were found
---@field object string what it is
---@field sharers string[] the paths to the other views and messages that hold its storage
---@field outside boolean whether its storage is held outside this state
---@field closures table<string, string> by path: where the last function on it was defined

---@class holdall.Change
---@field path string where the size differs
---@field description string what is there now, or else what was
---@field before integer retained bytes, or those of storages; 0 if it is new
---@field after integer 0 if it is gone
---@field change integer `after - before`

---@class holdall.Diff
---@field before integer the bytes of the first of the two
---@field after integer those of the second
---@field change integer `after - before`
---@field changes holdall.Change[] the greatest growth first, and the greatest shrinkage last
---@field groups holdall.GroupChange[]? of two snapshots: the kinds of object that multiplied, or shrank
