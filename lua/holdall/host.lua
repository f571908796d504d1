-- What holdall asks about the program that embeds LuaJIT. These answers are for a plain one; the module of a host, in
-- hosts/, replaces those that differ there.

local core = require "holdall.core"

local host = {}

---The table of the host's API, and its name as a module. What has code in it goes by name.
---@type table?, string?
host.api, host.api_name = nil, nil

---The file of a module that the host's own searcher finds, as in its chunk name.
---@type fun(module: string): string?
function host.file_of() return nil end

---Whether a chunk is a module's own code, if the host knows better than the module's file tells.
---@type fun(module: string, source: string): boolean?
function host.is_code_of() return nil end

---Whether workers get a module with no help from their owner.
---@type fun(module: string): boolean
function host.provides() return false end

---What workers search before `package.path` and `package.cpath`. Each template ends in a semicolon.
---@return string path, string cpath
function host.search_paths() return "", "" end

---For a host to call when those, or its news, have changed. The pool sets it.
function host.on_change() end

---For changes that no event tells of: asks before each job or `map` is queued.
---@param has_changed fun(): boolean
function host.watch(has_changed)
  for _, name in ipairs { "new", "new_future" } do
    local plain = core.ticket[name]
    core.ticket[name] = function(...)
      if has_changed() then host.on_change() end
      return plain(...)
    end
  end
end

---Lua source that a worker thread runs before it loads holdall.
---@return string?
function host.prelude() return nil end

---What a worker must know of the host.
---@class holdall.HostBrief
---@field host string the module in hosts/ whose `enter` takes it
---@field api holdall.Sketch

---@return holdall.HostBrief?
function host.brief() return nil end

---Plain data that goes with each notice of an owner's modules, and what a worker does with that.
---@return table?
function host.news() return nil end

---@type fun(news: table?)
function host.on_news() end

---As describe.object, for the host's own objects.
---@type fun(session: table, object: any): integer?, any, any
function host.describe() return nil end

---The memory of one of the host's objects.
---@type fun(object: any): ffi.cdata*?, integer?
function host.extent_of() return nil, nil end

---A value that keeps one of the host's objects alive, even if the program frees that by hand.
---@type fun(object: any): any
function host.retain() return nil end

return host
