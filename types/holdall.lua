---@meta holdall
-- holdall's public interface, for editors and type checkers. The classes that it returns are in the folder beside it.

---@class holdall
---@field version string such as "1.2.3"
---@field msgpack holdall.msgpack plain MessagePack, for other languages
local holdall = {}

---An error is a string that starts with "holdall: CODE: ".
---@alias holdall.ErrorCode
---| "unsendable" # a value cannot travel
---| "too_large" # a limit was passed, or memory ran out
---| "corrupt" # the input is damaged, or is something else
---| "untrusted" # the input needs `trusted = true`
---| "missing" # the receiver lacks something that went by name
---| "incompatible" # another version, VM, layout or platform is needed
---| "expired" # the message is gone
---| "io" # the system refused
---| "closed" # the pool, the channel, the appender or the records were closed
---| "cancelled" # the job never started, or was stopped
---| "timeout" # the time to wait is up
---| "crashed" # the process of the job's worker ended; on Redis, three times

---What `encode`, a pool and a file have in common.
---@class holdall.SendOptions
---@field globals? "sender"|"receiver" whose globals the functions read; "sender" by default
---@field compact? boolean false writes whole storages, and not only the bytes that views reach
---@field strip? boolean true leaves out the functions' debug information
---@field code? "sender"|"receiver" with "receiver", global classes and functions go by name, and no global travels
---@field omit? string[] fields of these names are left out of every table that is copied
---@field replace? fun(object: any): any gives what is sent in an object's place, or nil to keep it

---@class holdall.EncodeOptions: holdall.SendOptions
---@field max_bytes? number the most bytes to copy

---@class holdall.ShareOptions: holdall.EncodeOptions
---@field processes? boolean true makes the handle work in other processes too

---@class holdall.DecodeOptions
---@field trusted? boolean allows functions, and all else that could run code; by default, only for a message
---@field max_bytes? number the most bytes to allocate
---@field max_depth? number the deepest nesting; 4,000,000 by default
---@field tensors? "holdall"|"torch" the kind of tensor to make

---Either `save` and `restore`, or `save`, `create` and `fill`, which allow cycles.
---@class holdall.Hooks
---@field save fun(object: any): any gives the state that is sent
---@field restore? fun(state: any): any makes the object from its state
---@field create? fun(): any makes an empty object
---@field fill? fun(object: any, state: any) completes what `create` made

---An encoded value that refers to its storages.
---@class holdall.Message
local Message = {}

---A short string that `decode` accepts on any thread while the message lives.
---@param options? holdall.HandleOptions
---@return string
function Message:handle(options) end

---@class holdall.HandleOptions
---@field once? boolean true keeps the message alive until the handle is first decoded

---Lets go of the storages now. May be called twice.
function Message:release() end

---A self-contained string that holds the value and all that it reaches.
---@param value any
---@param options? holdall.EncodeOptions
---@return string
function holdall.encode(value, options) end

---A new copy of the value in a string, a message or a handle.
---@param input string|holdall.Message
---@param options? holdall.DecodeOptions
---@return any
function holdall.decode(input, options) end

---Encodes a value without copying its storages.
---@param value any
---@param options? holdall.ShareOptions
---@return holdall.Message
function holdall.share(value, options) end

---Sends a value, or the instances of a metatable or FFI type, under a name.
---@param name string
---@param value table|function|thread|userdata|ffi.cdata*|ffi.ctype*|false false frees the name
---@param hooks? holdall.Hooks
function holdall.register(name, value, hooks) end

---Sends a module, and its functions and classes, by value from now on.
---@param module string|table|function its name, or what `require` returned
function holdall.by_value(module) end

---A zeroed row-major tensor.
---@param dtype holdall.Dtype
---@param shape integer[]
---@param options? holdall.TensorOptions
---@return holdall.Tensor
function holdall.tensor(dtype, shape, options) end

---A tensor of nested lists, or of one element.
---@param nested table|holdall.Element
---@param dtype? holdall.Dtype "float64" by default, unless an element is a boolean or cdata
---@return holdall.Tensor
function holdall.totensor(nested, dtype) end

---Whether a value is one of holdall's tensors.
---@param value any
---@return boolean
function holdall.is_tensor(value) end

---What a value weighs when encoded, what makes it heavy, and what stops it from being sent.
---@param value any
---@param options? holdall.EncodeOptions
---@return holdall.Report
function holdall.audit(value, options) end

---The report of the value in a file. Runs no code from the file.
---@param path string
---@return holdall.Report
function holdall.audit_file(path) end

---Compares two reports, two snapshots or two censuses, by path.
---@param before holdall.Report|holdall.Snapshot|holdall.Census
---@param after holdall.Report|holdall.Snapshot|holdall.Census
---@return holdall.Diff
function holdall.diff(before, after) end

---The audit of memory: of all that this Lua state holds, or all that an object reaches.
---@param object? table|function|userdata|thread|ffi.cdata*
---@return holdall.Snapshot
function holdall.snapshot(object) end

---The storages of the whole process, and who holds each.
---@return holdall.Census
function holdall.census() end

---The paths that keep an object alive.
---@param object any
---@return holdall.Why
function holdall.why(object) end

---Runs a function, collects, and says what it left behind: storages, Lua objects, and bytes in the C heap.
---@param fn function
---@return holdall.Leaks
function holdall.leaks(fn) end

---Starts threads or processes with a Lua state each, and returns when they are ready; or joins a queue on Redis.
---@param options? holdall.PoolOptions
---@return holdall.Pool
function holdall.pool(options) end

---A queue of values for any number of threads and worker processes.
---@param options? holdall.ChannelOptions
---@return holdall.Channel
function holdall.channel(options) end

---The index of the first future that has ended, or channel that has a value or is closed.
---@param list (holdall.Future|holdall.Channel)[]
---@param seconds? number after which it raises `timeout`
---@return integer
function holdall.wait_any(list, seconds) end

---In a job: whether it should end. For compiled loops, which nothing can interrupt on a thread.
---@return boolean
function holdall.is_stopped() end

---Writes a value atomically. The extension picks the format: .npy, .npz, .safetensors, .t7, .msgpack, or holdall's own.
---@param path string
---@param value any
---@param options? holdall.SaveOptions
function holdall.save(path, value, options) end

---Reads a file in any format that `save` writes, a PyTorch checkpoint, or all of a file of records.
---@param path string
---@param options? holdall.LoadOptions
---@return any value
---@return table<string, string>? metadata of a .safetensors file
function holdall.load(path, options) end

---Starts a file of one tensor, to be written a row at a time.
---@param path string
---@param dtype holdall.Dtype
---@param row_shape integer[]
---@return holdall.Appender
function holdall.appender(path, dtype, row_shape) end

---Opens a file of values, to append to or to read at any position.
---@param path string
---@param mode? "r"|"w"|"a"
---@param options? holdall.RecordsOptions
---@return holdall.Records
function holdall.records(path, mode, options) end

return holdall
