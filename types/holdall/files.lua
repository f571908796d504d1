---@meta _
-- The options of `save` and `load`, the appender, and records.

---Counts bytes. The last call has `done == total`.
---@alias holdall.Progress fun(done: integer, total: integer)

---@class holdall.SaveOptions: holdall.EncodeOptions
---@field progress? holdall.Progress called after every few MiB
---@field metadata? table<string, string> for a .safetensors file

---@class holdall.LoadOptions: holdall.DecodeOptions
---@field mmap? boolean true maps the storages, read-only and unchecked, instead of reading them
---@field access? "sequential"|"random" "random" turns read-ahead off
---@field progress? holdall.Progress called after every few MiB

---Builds a file of one tensor in constant memory.
---@class holdall.Appender
local Appender = {}

---Copies one row, or a batch of them, to the file.
---@param rows holdall.Tensor
function Appender:add(rows) end

---Completes the file, which does not load before. May be called twice.
function Appender:close() end

---@class holdall.RecordsOptions: holdall.EncodeOptions, holdall.DecodeOptions
---@field mmap? boolean false gives private tensors
---@field access? "sequential"|"random" "random" by default

---A file of values. Opened for reading, it travels by its path.
---@class holdall.Records
local Records = {}

---Appends a value.
---@param value any
---@return integer number its position, from 1
function Records:add(value) end

---Reads and checks one record.
---@param number integer from 1
---@return any
function Records:get(number) end

---How many records there are.
---@return integer
function Records:count() end

---Returns once all that was added is on the disk.
function Records:flush() end

---Flushes, and closes the file. May be called twice.
function Records:close() end
