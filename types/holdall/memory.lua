---@meta _
-- What `census`, `leaks`, `why` and `diff` return. `tostring` gives a summary of each.

---@alias holdall.StorageState
---| "reachable" # from this state's globals, registry or stacks
---| "waiting" # only garbage holds it
---| "outside" # something holds it that is no object of this state

---@class holdall.LiveStorage
---@field id integer never that of another storage of this process
---@field bytes integer its size
---@field kind holdall.StorageKind where its memory comes from
---@field source string? the file and line that made it
---@field state holdall.StorageState why it is alive
---@field outside boolean whether it is held outside this state, even if it is also reachable
---@field path string? to a holder, if it is reachable
---@field closure string? where the last function on the path was defined

---@class holdall.LuaBulk
---@field path string
---@field closure string? where the last function on the path was defined
---@field bytes integer an estimate

---@class holdall.Census
---@field lua_bytes integer of this state's own heap, garbage included
---@field lua_bulk holdall.LuaBulk[] the objects that hold 1 MiB or more of that, largest first
---@field count integer the number of the process's storages
---@field bytes integer their total size
---@field storages holdall.LiveStorage[] largest first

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
---@field before integer the bytes of the first report or census
---@field after integer those of the second
---@field change integer `after - before`
---@field changes holdall.Change[] the greatest growth first, and the greatest shrinkage last
