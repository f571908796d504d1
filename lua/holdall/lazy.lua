-- `require` for holdall's own modules that load on first use. Lua refuses for good a module whose loading once failed,
-- and a moment without memory must not cost the program a part of the library.

local error, find, loaded, next, pcall, require, type = error, string.find, package.loaded, next, pcall, require, type

---Allocates nothing. What marks a module as being loaded is a userdata or a number, depending on the build.
local function forget_unfinished()
  for name, module in next, loaded do
    local is_own = type(name) == "string" and find(name, "holdall.", 1, true) == 1
    if is_own and (type(module) == "userdata" or type(module) == "number") then loaded[name] = nil end
  end
end

---@param name string
---@return any
return function(name)
  if type(loaded[name]) == "table" then return loaded[name] end
  local ok, module = pcall(require, name)
  if ok then return module end
  forget_unfinished()
  error(module, 0)
end
