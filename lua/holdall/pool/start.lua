-- Starts a pool's workers, and waits until each has run `init`.

local core = require "holdall.core"
local host = require "holdall.host"
local modules = require "holdall.pool.modules"
local protocol = require "holdall.pool.protocol"

local native, ticket = core.pool, core.ticket

local start = {}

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

---Starts the next worker; or with `relay`, the thread that stands for all those of a queue.
---@param pool holdall.Pool
---@param options holdall.PoolOptions
---@param relay? holdall.Message
function start.worker(pool, options, relay)
  local path, cpath = modules.path(), modules.cpath()
  local script = options.processes
    and PROCESS_SCRIPT:format(cpath, core.library_path() or "", path, options.compact ~= false)
  native.start_worker(pool, path, cpath, script or nil, host.prelude(), relay)
end

---@param pool holdall.Pool whose packer has no budget yet
---@param workers integer
---@param options holdall.PoolOptions
---@param encoding table the options for results
---@param ledger holdall.Ledger gains the globals that `init` set
---@param relay? holdall.Message
function start.all(pool, workers, options, encoding, ledger, relay)
  modules.serve(pool, relay ~= nil)
  local packing = { copies_storages = options.storages == "copy", leaves_machine = relay ~= nil,
    is_pooled = relay == nil or options.trusted }
  local setups, settings = {}, core.encode { encoding = encoding, packing = packing, seed = options.seed,
    tensor_type = default_tensor_type() }
  for number = 1, workers do
    start.worker(pool, options, relay)
    setups[number] = ticket.new_future(pool, number, protocol.SETUP, options.init, settings)
  end
  while setups[1] do
    local outcome = ticket.outcome(table.remove(setups, core.wait_any(setups)))
    local failure = protocol.failure(outcome)
    if failure and relay and not failure.worker then error(failure.raised, 0) end -- the relay's own
    if failure then error(protocol.error(failure, "init"), 0) end
    for name in pairs(outcome[2]) do ledger.left_behind[name] = true end
  end
  native.poll(pool) -- these were not the user's jobs
end

return start
