return { Square = require "shapes.square", describe = function(shape) return "area " .. shape:area() end }
