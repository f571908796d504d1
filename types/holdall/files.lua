---@meta _
-- The options of `save` and `load`, and the appender.

---Counts bytes. The last call has `done == total`.
---@alias holdall.Progress fun(done: integer, total: integer)

---@class holdall.SaveOptions: holdall.EncodeOptions
---@field progress? holdall.Progress called after every few MiB
---@field metadata? table<string, string> for a .safetensors file

---@class holdall.LoadOptions: holdall.DecodeOptions
---@field mmap? boolean true maps the storages, read-only and unchecked, instead of reading them
---@field progress? holdall.Progress called after every few MiB

---Builds a file of one tensor in constant memory.
---@class holdall.Appender
local Appender = {}

---Copies one row, or a batch of them, to the file.
---@param rows holdall.Tensor
function Appender:add(rows) end

---Completes the file, which does not load before. May be called twice.
function Appender:close() end
