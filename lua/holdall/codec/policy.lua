-- All that the C codec asks of Lua, under the names that src/lua/state/codec_state.h lists.
-- A `session` is a table that lasts for one encoding or decoding.

local build = require "holdall.codec.build"
local closures = require "holdall.codec.closures"
local describe = require "holdall.codec.describe"
local globals = require "holdall.codec.globals"
local lazy = require "holdall.lazy"
local modules = require "holdall.codec.modules"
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
  GLOBAL_TABLE = globals.table,
  LOADED = package.loaded,

  -- Tables that the codec looks an object up in, to learn whether it need ask at all.
  NAMED = modules.places,
  REGISTERED = registry.by_value,
  HOOKED = registry.by_metatable,
  OVERLAYS = globals.overlays,
  PROTOTYPES = closures.known[false],
  STRIPPED_PROTOTYPES = closures.known[true],
  FACTORIES = closures.factories,

  -- Encoding.
  REFRESH = describe.refresh,
  DESCRIBE = describe.object,
  REPLACE = describe.replacement,
  PROTOTYPE = closures.learn,
  GLOBALS = globals.list,
  REFUSE = refuse,

  -- Decoding.
  FACTORY = closures.factory,
  LEAF = build.leaf,
  TENSOR = build.tensor,
  CREATE = build.create,
  COMPLETE = build.complete,
  OVERLAY = globals.new_overlay,
  DEFINE = globals.define,
  CHECK_OVERLAY = globals.check_overlay,
  CELL = closures.new_cell,
}
