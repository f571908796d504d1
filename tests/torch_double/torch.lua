-- A test double of Torch7, with only what the bridge and its tests ask for. tests/run.lua puts this folder first on the
-- search path for a second run of those tests. The first run is on Torch7 itself, which keeps the double honest.

local classes = require "torch_double.classes"

local torch = { is_double = true, class = classes.class, getmetatable = classes.find, typename = classes.typename }

function torch.type(value) return classes.typename(value) or type(value) end

require "torch_double.tensors"(torch)
require "torch_double.memory_file"(torch)

rawset(_G, "torch", torch)
return torch
