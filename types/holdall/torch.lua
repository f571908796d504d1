---@meta holdall.torch

---The bridge to Torch7, which is found at run time.
---@class holdall.torch
local bridge = {}

---@class holdall.InstallOptions
---@field max_bytes? number the most bytes that one job may copy
---@field storages? "share"|"copy" for all pools; by default, as the program chose

---A tensor or storage of holdall's on the elements of one of Torch7's, which cannot be resized meanwhile.
---@param tensor userdata
---@return any
function bridge.wrap(tensor) end

---A Torch7 tensor or storage on the elements of one of holdall's.
---@param tensor holdall.Tensor|holdall.Storage
---@return any
function bridge.unwrap(tensor) end

---Makes the `threads` package send jobs and results with holdall.
---@param options? holdall.InstallOptions
function bridge.install(options) end

return bridge
