-- The encoded size of each workload, beside the peers that can carry it.

local holdall = require "holdall"
local peers = require "peers"
local wording = require "holdall.wording"

---@return bench.Row[]
return function()
  local rows = {}
  for _, workload in ipairs(require "workloads") do
    local value, sizes = workload.build(), {}
    for i, peer in ipairs(peers.able_to_carry(workload, value)) do
      sizes[i] = peer.name .. " " .. wording.count(#peer.encode(value))
    end
    rows[#rows + 1] = {
      work = "size of " .. workload.name,
      figure = #holdall.encode(value),
      unit = "bytes",
      target = workload.most_bytes and { at_most = workload.most_bytes },
      note = table.concat(sizes, "; "),
    }
  end
  return rows
end
