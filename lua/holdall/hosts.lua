-- Finds which program embeds this Lua state, or a worker's owner, and has its module adapt holdall to it.

local core = require "holdall.core"
local host = require "holdall.host"
local lazy = require "holdall.lazy"

local hosts = {}

-- A host's module, its global, and the field and type that tell this from a script's own variable.
local SIGNS = {
  { "love", "love", "_deprecation", "userdata" },
  { "neovim", "vim", "NIL", "userdata" },
  { "openresty", "ngx", "null", "userdata" },
}

function hosts.adapt()
  for _, sign in ipairs(SIGNS) do
    local api = rawget(_G, sign[2])
    if type(api) == "table" and type(rawget(api, sign[3])) == sign[4] then
      return lazy("holdall.hosts." .. sign[1]).adapt(api)
    end
  end
end

---Gives a worker what it can have of its owner's host.
---@param encoded string a holdall.HostBrief
function hosts.enter(encoded)
  local brief = core.decode(encoded) --[[@as holdall.HostBrief]]
  function host.brief() return brief end ---@diagnostic disable-line: duplicate-set-field
  lazy("holdall.hosts." .. brief.host).enter(brief)
end

return hosts
