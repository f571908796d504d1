-- All that the C codec asks of Lua, under the names that src/lua/state/codec_state.c looks up.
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
  global_table = globals.table,
  loaded = package.loaded,

  -- Tables that the codec looks an object up in, to learn whether it need ask at all.
  named = modules.places,
  registered = registry.by_value,
  hooked = registry.by_metatable,
  overlays = globals.overlays,
  prototypes = closures.known[false],
  stripped_prototypes = closures.known[true],
  factories = closures.factories,

  -- Encoding.
  refresh = describe.refresh,
  describe = describe.object,
  replace = describe.replacement,
  prototype = closures.learn,
  globals = globals.list,
  refuse = refuse,

  -- Decoding.
  factory = closures.factory,
  leaf = build.leaf,
  tensor = build.tensor,
  create = build.create,
  complete = build.complete,
  overlay = globals.new_overlay,
  define = globals.define,
  check_overlay = globals.check_overlay,
  cell = closures.new_cell,
}
