-- What errors call the items of the lists that a pool sends.

local names = {}

---Returns an endless list of names: the leading ones, then numbered ones, which are made only when an error asks.
---@param leading string[]
---@param noun string
---@return string[]
function names.numbered(leading, noun)
  return setmetatable(leading, { __index = function(_, index) return noun .. " " .. index - #leading end })
end

---"item 7", or "items 7 to 9".
---@param first integer
---@param count integer
---@return string
function names.items(first, count)
  return count == 1 and "item " .. first or ("items %d to %d"):format(first, first + count - 1)
end

return names
