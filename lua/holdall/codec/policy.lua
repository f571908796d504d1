-- All that the C codec asks of Lua, under the names that src/lua/state/codec_state.h lists.
-- A `session` is a table that lasts for one encoding or decoding.

---What an encoding's session has as `settings`: the options that the policy needs, and what a packer adds.
---@class holdall.Settings
---@field replace? fun(object: any): any
---@field omit? table<string, true>
---@field copies_storages? boolean
---@field takes_snapshots? boolean of the storages that another process cannot map
---@field leaves_machine? boolean a channel is refused
---@field is_pooled? boolean classes keep their identity
---@field owns_buffers? boolean the receiver gets working buffers of its own for Torch7's modules
---@field narrows? boolean of an environment, only the variables that a function names travel
---@field ledger? holdall.Ledger for a pool's jobs

local build = require "holdall.codec.build"
local carried = require "holdall.codec.carried"
local closures = require "holdall.codec.closures"
local describe = require "holdall.codec.describe"
local index = require "holdall.names.index"
local lazy = require "holdall.lazy"
local overlays = require "holdall.codec.overlays"
local prototypes = require "holdall.codec.prototypes"
local registry = require "holdall.codec.registry"

---Raises the error for a walk that met an unsendable value or went over its budget. Returns if all is well.
---@param message userdata
---@param live table<integer, any>
---@param bytes number
---@param max_bytes number?
---@param copies_storages boolean
---@param compact boolean
---@param roots string|string[]|nil
local function refuse(message, live, bytes, max_bytes, copies_storages, compact, roots)
  local facts = { live = live, bytes = bytes, max_bytes = max_bytes, copies_storages = copies_storages }
  facts.compact, facts.roots = compact, roots
  lazy("holdall.codec.refusal").check(message, facts)
end

return {
  vm_version = require("jit").version,
  GLOBAL_TABLE = _G,
  LOADED = package.loaded,
  INDEXED = index.indexed,
  CALL_KEY = "__call",
  INDEX_KEY = "__index",
  METATABLE_KEY = "__metatable",
  TYPENAME_KEY = "__typename",

  -- Tables that the codec looks an object up in, to learn whether it need ask at all.
  NAMED = index.seen,
  SIDE_TABLES = index.side_tables,
  REGISTERED = registry.by_value,
  NAMES = registry.names,
  VALUES = registry.values,
  PLAIN_CTYPES = registry.plain_ctypes,
  HOOKED = registry.by_metatable,
  OVERLAYS = overlays.all,
  PROTOTYPES = prototypes.known[false],
  STRIPPED_PROTOTYPES = prototypes.known[true],
  FACTORIES = closures.factories,

  -- Encoding.
  REFRESH = describe.refresh,
  DESCRIBE = describe.object,
  REPLACE = describe.replacement,
  PROTOTYPE = prototypes.learn,
  GLOBALS = carried.list,
  FALLBACKS = carried.note_fallbacks,
  END_JOB = carried.end_job,
  LOCAL = describe.local_of,
  KEEP_SERVICES = describe.keep_services,
  REFUSE = refuse,

  -- Decoding.
  FACTORY = closures.factory,
  LEAF = build.leaf,
  TENSOR = build.tensor,
  CREATE = build.create,
  COMPLETE = build.complete,
  OVERLAY = overlays.new,
  DEFINE = overlays.define,
  CHECK_OVERLAY = overlays.check,
  CELL = closures.new_cell,
  CELL_MODEL = closures.new_cell(),
}
