-- holdall.audit_file on an encoded string, and the report in each of its forms. Functions are scanned, never loaded.

local cjson = require "cjson"
local harness = require "harness"
local holdall = require "holdall"
local host = require "fuzz.host"
local input = require "holdall.files.input"
local properties = require "fuzz.properties"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

local target = { words = values.WORDS }

function target.seeds()
  local seeds = values.map(values.all(), holdall.encode)
  seeds[#seeds + 1] = holdall.encode(values.functions(), { strip = true })
  return seeds
end

local function audit(_, path)
  local report = holdall.audit_file(path)
  return report, tostring(report)
end

local function check_sizes(report)
  local bytes = report.overhead
  for _, object in ipairs(report.objects) do
    harness.at_most(object.self, object.retained, "an object's own size")
    harness.at_most(object.retained, report.bytes, "what an object retains")
    bytes = bytes + object.self
  end
  harness.equal(bytes, report.bytes, "the objects and the overhead")
  harness.equal(#report.objects, report.count, "objects")
end

function target.test(mutated)
  local bytes = host.repair_envelope(mutated)
  local ok, report, text = properties.observe(audit, bytes, scratch.write(bytes))
  local loads, fault = pcall(holdall.decode, bytes)
  if not ok then return assert(not loads, "the decoder accepts what the audit refuses") end
  local is_encoded_string = input.from_string(bytes).file:format() == "string" -- the audit reads other formats too
  assert(loads or not (is_encoded_string and fault:find "^holdall: corrupt"), "the audit accepts what is corrupt")
  check_sizes(report)
  properties.check_printable(text)
  harness.equal(cjson.decode(report:json()).bytes, report.bytes, "the size in the JSON")
  if #bytes % 8 == 0 then harness.contains(report:html(), "</html>") end -- it is slow
end

return target
