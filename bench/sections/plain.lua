-- Encoding and decoding of plain data, beside string.buffer and the other peers.

local holdall = require "holdall"
local peers = require "peers"
local wording = require "holdall.wording"

local REAL_DATA = "/usr/share/iso-codes/json/iso_639-3.json" -- 7,900 languages, from Debian's iso-codes
local MEAN_TARGETS = { encode = 1.25, decode = 1.0 }

---@return bench.Workload?
local function real_workload()
  local file, has_cjson, cjson = io.open(REAL_DATA), pcall(require, "cjson")
  if not (file and has_cjson) then return nil end
  local text = file:read "*a"
  file:close()
  return { name = "iso-codes (real data)", plain = true, build = function() return cjson.decode(text) end }
end

---@param direction "encode"|"decode"
---@param codec bench.Peer
---@param workload bench.Workload
---@param value any for all to encode, as two that were built alike may still lie very differently in memory
---@return function
local function call_of(direction, codec, workload, value)
  -- The value is dropped before decoding, or all its strings would be interned already.
  local fn, input = codec[direction], direction == "encode" and value or codec.encode(workload.build())
  return function() return fn(input) end
end

---@param measure table
---@param direction "encode"|"decode"
---@param workload bench.Workload
---@return bench.Row
local function compare(measure, direction, workload)
  local others = peers.able_to_carry(workload, workload.build())
  local value = direction == "encode" and workload.build()
  local own = call_of(direction, holdall --[[@as bench.Peer]], workload, value)
  local buffer = call_of(direction, others[1], workload, value)
  local seconds = measure.alternate { holdall = own, buffer = buffer }
  local peaks = ("peak %s against %s"):format(wording.size(measure.peak(own)), wording.size(measure.peak(buffer)))
  local field = { holdall = own }
  for i = 2, #others do field[others[i].name] = call_of(direction, others[i], workload, value) end
  local ratios = #others > 1 and "; " .. peers.ratios({ unpack(others, 2) }, measure.alternate(field, 3)) or ""
  return {
    work = direction .. " " .. workload.name,
    figure = seconds.buffer / seconds.holdall,
    unit = "x string.buffer's speed",
    target = { at_least = 0.7 },
    note = measure.duration(seconds.holdall) .. ", " .. peaks .. ratios,
  }
end

---@param measure table
---@return bench.Row[]
return function(measure)
  if not pcall(require, "string.buffer") then return { { work = "plain data", skipped = "no string.buffer" } } end
  local rows, real = {}, real_workload()
  for _, direction in ipairs { "encode", "decode" } do
    local log_sum, count = 0, 0
    for _, workload in ipairs(require "workloads") do
      if workload.plain then
        rows[#rows + 1] = compare(measure, direction, workload)
        log_sum, count = log_sum + math.log(rows[#rows].figure), count + 1
      end
    end
    rows[#rows + 1] = {
      work = ("%s, geometric mean of these %d"):format(direction, count),
      figure = math.exp(log_sum / count),
      unit = "x string.buffer's speed",
      target = { at_least = MEAN_TARGETS[direction] },
    }
    rows[#rows + 1] = real and compare(measure, direction, real)
      or { work = direction .. " real data", skipped = "needs iso-codes and lua-cjson" }
  end
  return rows
end
