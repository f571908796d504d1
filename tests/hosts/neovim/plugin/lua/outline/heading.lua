local Heading = {}
Heading.__index = Heading

function Heading.new(line) return setmetatable({ title = vim.trim((line:gsub("^#+", ""))) }, Heading) end

function Heading:shout() return self.title:upper() end

return Heading
