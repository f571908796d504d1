-- The values of the golden file of records. They fill more than one block of the index.

local holdall = require "holdall"
local same = require("harness").same

local records = { COUNT = 70 }

function records.write(path)
  local file = holdall.records(path, "w")
  for i = 1, records.COUNT do
    file:add(i % 10 == 0 and { label = i, image = holdall.tensor("int16", { i / 10, 3 }):fill(i) } or "record " .. i)
  end
  file:close()
end

function records.check(i, value)
  if i % 10 ~= 0 then return same(value, "record " .. i) end
  same({ value.label, value.image:shape(), value.image:get(i / 10, 3) }, { i, { i / 10, 3 }, i })
end

return records
