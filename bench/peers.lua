-- The serializers that holdall is measured against, as far as they are installed.

---@class bench.Peer
---@field name string
---@field encode fun(value: any): string
---@field decode fun(bytes: string): any

local peers = {}

---@type { [1]: string, [2]: string, [3]: fun(module: any): function, function }[]
local KNOWN = {
  { "string.buffer", "string.buffer", function(buffer) return buffer.encode, buffer.decode end },
  { "cjson", "cjson", function(cjson) return cjson.encode, cjson.decode end },
  { "lua-messagepack", "MessagePack", function(pack) return pack.pack, pack.unpack end },
  { "mpack", "mpack", function(mpack) return mpack.encode or mpack.pack, mpack.decode or mpack.unpack end },
  { "bitser", "bitser", function(bitser) return bitser.dumps, bitser.loads end },
  { "lua-marshal", "marshal", function(marshal) return marshal.encode, marshal.decode end },
  { "Torch7", "torch", function(torch) return torch.serialize, torch.deserialize end },
}

---@return bench.Peer[]
function peers.installed()
  local found = {}
  for _, known in ipairs(KNOWN) do
    local is_there, module = pcall(require, known[2])
    if is_there then
      local encode, decode = known[3](module)
      found[#found + 1] = { name = known[1], encode = encode, decode = decode }
    end
  end
  return found
end

---Whether each workload that is not plain came back as it was. JSON and MessagePack would not end on a cycle.
---@type table<string, fun(copy: any, value: any): boolean>
local ARRIVED = {
  graph = function(copy, value) return copy[#copy].edges[1] == copy[value[#value].edges[1].id] end,
  job = function(copy, value) return copy(1, 3) == value(1, 3) end,
  closures = function(copy) return copy[7](1) == 8 end,
}
local PLAIN_ONLY = { ["string.buffer"] = true, cjson = true, ["lua-messagepack"] = true, mpack = true }

---@param workload bench.Workload
---@param value any what it built
---@return bench.Peer[]
function peers.able_to_carry(workload, value)
  local able = {}
  for _, peer in ipairs(peers.installed()) do
    if workload.plain or not PLAIN_ONLY[peer.name] then
      local ran, arrived = pcall(function()
        local copy = peer.decode(peer.encode(value))
        return workload.plain or ARRIVED[workload.name](copy, value)
      end)
      able[#able + 1] = ran and arrived and peer or nil
    end
  end
  return able
end

---"cjson 4.1x, mpack 9.0x": how many times as long each took as holdall.
---@param list bench.Peer[]
---@param seconds table<string, number>
---@return string
function peers.ratios(list, seconds)
  local parts = {}
  for _, peer in ipairs(list) do
    local ratio = seconds[peer.name] / seconds.holdall
    parts[#parts + 1] = (ratio < 10 and "%s %.1fx" or "%s %.0fx"):format(peer.name, ratio)
  end
  return table.concat(parts, ", ")
end

return peers
