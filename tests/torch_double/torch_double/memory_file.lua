-- torch.MemoryFile. It writes a number as a line of text, which no reader can tell from Torch7's binary form.

local classes = require "torch_double.classes"
local th = require "torch_double.th"

return function(torch)
  local MemoryFile, unread = {}, setmetatable({}, { __mode = "k" })

  function MemoryFile.new(storage)
    local file = th.box(nil, "torch.MemoryFile")
    unread[file] = storage and storage:string() or ""
    return file
  end

  function MemoryFile:binary() return self end
  function MemoryFile:storage() return torch.CharStorage():string(unread[self] .. "\0") end
  function MemoryFile:writeString(text) unread[self] = unread[self] .. text end
  function MemoryFile:writeInt(number) self:writeString(("%.17g\n"):format(number)) end
  function MemoryFile:readInt() return tonumber(self:readString "*l") end
  MemoryFile.readDouble = MemoryFile.readInt

  function MemoryFile:writeDouble(storage)
    for _, number in ipairs(storage:totable()) do self:writeInt(number) end
  end

  function MemoryFile:readString()
    local line, rest = unread[self]:match "^(.-)\n(.*)$"
    unread[self] = rest
    return line
  end

  classes.builtin(torch, "MemoryFile", MemoryFile)
end
