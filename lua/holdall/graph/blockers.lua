-- What stops a value from being sent.

local descriptions = require "holdall.graph.descriptions"
local wording = require "holdall.wording"

local blockers = {}

---The nodes that cannot be sent: unsendable values, then objects on a cycle that cannot be rebuilt.
---@param paths holdall.Paths
---@return holdall.Node[]
function blockers.find(paths)
  local nodes = paths.graph:select "blocker"
  for _, node in ipairs(paths.graph:forbidden_cycles()) do nodes[#nodes + 1] = node end
  return nodes
end

---@param paths holdall.Paths
---@param node holdall.Node
---@return string what
---@return string remedy
function blockers.explain(paths, node)
  local form, labels = paths.graph:form(node)
  if form == "blocker" then return wording.printable(labels[1]), wording.printable(labels[2] or "leave it out") end
  local class = descriptions.class(paths, node)
  if form == "restored" then
    return ("a cycle through the save and restore hooks of '%s'"):format(class),
      "register it with save, create and fill, or break the cycle"
  end
  return ("a cycle from a %s through its own class"):format(class),
    "define the class in a module, or keep its instances out of its fields and its methods' upvalues"
end

return blockers
