local Class = {}
Class.__index = Class

function Class:extend()
  local class = setmetatable({}, self)
  class.__index = class
  return class
end

function Class:new(fields) return setmetatable(fields, self) end

return Class
