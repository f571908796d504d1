-- What errors call the items of the lists that a pool sends.

local names = {}

---Returns a function that gives the names of at least `count` numbered items, which follow the leading ones.
---Each name is made once.
---@param leading string[]
---@param noun string
---@return fun(count: integer): string[]
function names.numbered(leading, noun)
  local list, offset = leading, #leading
  return function(count)
    if not list[offset + count] then
      for i = #list + 1, offset + count do list[i] = noun .. " " .. i - offset end
    end
    return list
  end
end

---"item 7", or "items 7 to 9".
---@param first integer
---@param count integer
---@return string
function names.items(first, count)
  return count == 1 and "item " .. first or ("items %d to %d"):format(first, first + count - 1)
end

return names
