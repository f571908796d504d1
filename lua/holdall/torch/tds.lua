-- Shares the containers of the tds package between threads. They count their own references, so a message carries a
-- token that holds one, and the receiver takes another.

local core = require "holdall.core"
local errors = require "holdall.errors"
local ffi = require "ffi"

local tds = {}

local TYPES = {
  ["tds.Hash"] = { ctype = "tds_hash&", retain = "tds_hash_retain", release = "tds_hash_free" },
  ["tds.Vec"] = { ctype = "tds_vec&", retain = "tds_vec_retain", release = "tds_vec_free" },
  ["tds.AtomicCounter"] = { ctype = "tds_atomic_counter&", retain = "tds_atomic_retain", release = "tds_atomic_free" },
}

---@param pointer ffi.cdata*
---@return number
local function address(pointer) return tonumber(ffi.cast("uintptr_t", pointer)) --[[@as number]] end

---A token that keeps a container alive, or nil for an object of another class.
---@param object any
---@param name string its class
---@return userdata?
function tds.token(object, name)
  local kind = TYPES[name]
  if not kind then return nil end
  local library, pointer = require("tds").C, package.loaded.torch.pointer(object)
  return core.torch_token(pointer, address(library[kind.retain]), address(library[kind.release]))
end

---@param token userdata
---@param name string
---@return any
function tds.redeem(token, name)
  local kind, library = TYPES[name], require("tds").C
  local pointer = core.torch_redeem(token)
  if not pointer then errors.raise("incompatible", "a shared %s cannot leave its process; encode it instead", name) end
  local object = ffi.gc(ffi.cast(kind.ctype, pointer), library[kind.release])
  library[kind.retain](object)
  return object
end

return tds
