-- Starts a pool's workers, on threads or in processes, and waits until each has run `init`.

local core = require "holdall.core"
local host = require "holdall.host"
local modules = require "holdall.pool.modules"
local protocol = require "holdall.pool.protocol"

local native, ticket = core.pool, core.ticket

-- The very library that the owner has, unless that is a part of its program.
local PROCESS_SCRIPT = [[
  package.cpath = %q
  local open = package.loadlib(%q, "luaopen_holdall_core")
  local core = open and open() or require "holdall.core"
  core.pool.serve_owner(%q, package.cpath, %s)]]

---@return string?
local function default_tensor_type()
  local torch = package.loaded.torch
  return type(torch) == "table" and rawget(torch, "getdefaulttensortype") and torch.getdefaulttensortype() or nil
end

---@param pool holdall.Pool whose packer has no budget yet
---@param workers integer
---@param options holdall.PoolOptions
---@param encoding table the options for results
---@param ledger holdall.Ledger gains the globals that `init` set
return function(pool, workers, options, encoding, ledger)
  modules.serve(pool)
  local path, cpath, setups = modules.path(), modules.cpath(), {}
  local script = PROCESS_SCRIPT:format(cpath, core.library_path() or "", path, options.compact ~= false)
  for number = 1, workers do
    native.start_worker(pool, path, cpath, options.processes and script or nil, host.prelude())
    local settings = core.encode { number = number, encoding = encoding, seed = options.seed,
      copies_storages = options.storages == "copy", tensor_type = default_tensor_type() }
    setups[number] = ticket.new_future(pool, number, protocol.SETUP, options.init, settings)
  end
  while setups[1] do
    local outcome = ticket.outcome(table.remove(setups, core.wait_any(setups)))
    local failure = protocol.failure(outcome)
    if failure then error(protocol.error(failure, "init"), 0) end
    for name in pairs(outcome[2]) do ledger.left_behind[name] = true end
  end
  native.poll(pool) -- these were not the user's jobs
end
