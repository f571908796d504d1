-- Works out which packages a receiver must require to get a Torch7 class. A class's name does not tell: `tnt.Log` comes
-- from torchnet, and a script may well define `nn.MyLayer`. The files that its methods were compiled from do.

local packages = {}

require "holdall.interpreted"()

---The modules among "a", "a.b" and "a.b.c" that are loaded, outermost first.
---@param name string
---@return string[]
local function loaded_along(name)
  local found = {}
  for stop in (name .. "."):gmatch "()%." do
    local prefix = name:sub(1, stop - 1)
    if package.loaded[prefix] then found[#found + 1] = prefix end
  end
  return found
end

---The loaded modules that a chunk belongs to. A package may run a file of its folder without `require`.
---@param source string
---@return string[]
local function owners_of(source)
  local script = rawget(_G, "arg")
  local best = {}
  if type(script) == "table" and source == "@" .. tostring(script[0]) then return best end
  for before, after in package.path:gmatch "([^;?]*)%?([^;]*)" do
    local first, last = #before + 2, #source - #after
    if source:sub(1, first - 1) == "@" .. before and source:sub(last + 1) == after then
      local owners = loaded_along((source:sub(first, last):gsub("/", ".")))
      if #owners > #best then best = owners end
    end
  end
  return best
end

---The chunk that a method was written in, or nil for a C function. argcheck hides it behind generated code.
---@param method function
---@return string?
local function source_of(method)
  local info = debug.getinfo(method, "Su")
  if info.source ~= "argcheck" then return info.what ~= "C" and info.source or nil end
  for index = 1, info.nups do
    local name, wrapped = debug.getupvalue(method, index)
    if name:find "^call" and type(wrapped) == "function" then return source_of(wrapped) end
  end
  return nil
end

---Where `__init` was written, or else most methods: others may have been borrowed, or patched in later.
---@param fields table
---@return string?
local function home_of(fields)
  local home = type(fields.__init) == "function" and source_of(fields.__init) or nil
  if home then return home end
  local votes, most = {}, 0
  for _, field in pairs(fields) do
    local source = type(field) == "function" and source_of(field)
    if source then
      votes[source] = (votes[source] or 0) + 1
      if votes[source] > most or (votes[source] == most and source < home) then home, most = source, votes[source] end
    end
  end
  return home
end

---The modules that define a class, outermost first. None do if it is the script's own.
---@param name string
---@param fields table what the class's author put in it
---@return string[]
function packages.defining(name, fields)
  local home = home_of(fields)
  if home then return owners_of(home) end
  local is_written_in_c = false
  for _, field in pairs(fields) do is_written_in_c = is_written_in_c or type(field) == "function" end
  return (is_written_in_c or package.loaded[name]) and loaded_along(name) or {}
end

return packages
