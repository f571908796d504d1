-- The bridge to Torch7, which is found at run time. docs/torch7.md describes every name in this table.

setfenv(1, getfenv(require "holdall.lazy"))

local classes = require "holdall.torch.classes"
local core = require "holdall.core"
local errors = require "holdall.errors"

local bridge = {}

local INSTALL_RULES = { max_bytes = "count", storages = { "share", "copy" } }

---A tensor or storage of ours on the elements of one of Torch7's, which cannot be resized while any such view exists.
---@param tensor userdata
---@return any
function bridge.wrap(tensor)
  local view, obstacle = core.torch_lend(tensor, "view")
  if view == nil then
    local torch = package.loaded.torch
    errors.argument(1, "wrap", "Torch7 tensor or storage of a CPU type expected, got %s",
      torch and torch.type(tensor) or type(tensor))
  end
  return view or errors.argument(1, "wrap", "%s", obstacle)
end

---A Torch7 tensor or storage on the elements of one of ours. It cannot be resized while any view of ours exists.
---@param tensor holdall.Tensor|holdall.Storage
---@return any
function bridge.unwrap(tensor)
  classes.require_torch()
  return core.torch_unwrap(tensor)
end

---Makes the `threads` package send jobs and results with holdall, here and in every thread that it starts from now on.
---@param options? holdall.InstallOptions
function bridge.install(options)
  require("holdall.torch.threads").install(errors.check_options(options, INSTALL_RULES, 1, "install"))
end

return bridge
