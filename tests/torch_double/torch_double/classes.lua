-- The class system. The registry has each class under its name and the name under the class, a class has its parent as
-- its metatable, and its operators are C functions that look for a method such as `__add__`.

local in_c = require("tests.torch_double").in_c

local classes, registry = {}, debug.getregistry()

function classes.find(name) return registry[name] end

function classes.typename(object) return registry[debug.getmetatable(object) or false] end

local function index(object, key)
  local class = debug.getmetatable(object)
  local element = type(key) ~= "string" and type(object) == "userdata" and class.element
  if element then return element(object, key) end
  return class[key]
end

local function describe(object)
  return type(object) == "table" and object.__tostring__ and object:__tostring__() or classes.typename(object)
end

local function declare(name, parent, holder)
  local class = { __typename = name, __version = 1, __index = in_c(index), __tostring = in_c(describe) }
  class.__add = in_c(function(left, right) return left:__add__(right) end)
  class.__metatable = class
  class.__constructor = setmetatable({}, {
    __metatable = class, __index = class, __newindex = class, __call = function(_, ...) return class.new(...) end,
  })
  registry[name], registry[class], holder[name:match "[^.]*$"] = class, name, class.__constructor
  return setmetatable(class, parent)
end

-- torch.class(name, [parent,] holder)
function classes.class(name, parent_name, holder)
  local parent = holder and assert(registry[parent_name])
  local class = declare(name, parent, holder or parent_name)
  function class.__factory() return setmetatable({}, class) end
  function class.new(...)
    local object = class.__factory()
    if object.__init then object:__init(...) end
    return object
  end
  return class, parent
end

-- A class that Torch7 writes in C.
function classes.builtin(torch, name, methods)
  local class = declare("torch." .. name, nil, torch)
  for key, method in pairs(methods) do class[key] = in_c(method) end
  return class
end

return classes
