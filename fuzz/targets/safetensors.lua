-- .safetensors files.

local holdall = require "holdall"
local little_endian = require("holdall.formats.destination").little_endian
local loading = require "fuzz.loading"
local safetensors = require "holdall.formats.safetensors"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"

local target = {}

target.words = {
  '"__metadata__":', '"dtype":', '"shape":', '"data_offsets":', '"BOOL"', '"U8"', '"I16"', '"U32"', '"I64"', '"F16"',
  '"BF16"', '"F32"', '"F64"', '"C64"', '"F8_E4M3"', '"F8_E5M2"', '"F4"', "null", "true", "{}", "[]", "[0,0]", "0,",
  "1,", "-1", "0.5", "1e99", "4294967296", "9007199254740993", "\\u0000", "\\ud800", "\\u0061", '\\"', "\xc3\xa9",
  '"e":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},',
}

function target.seeds()
  local function saved(value, metadata) return scratch.saved(".safetensors", value, { metadata = metadata }) end
  return {
    saved {},
    saved { a = values.matrix "float32" },
    saved({ a = values.matrix "uint8", b = values.matrix "bfloat16" }, { epoch = "12" }),
    saved { scalar = holdall.tensor("complex64", {}), empty = holdall.tensor("bool", { 0, 2 }) },
  }
end

-- Where the header is said to be of odd length, gives it that of its braces, so that a mutation can change that.
local function repair(bytes)
  local header = #bytes > 8 and bytes:byte() % 2 == 1 and bytes:match("^%b{} *", 9)
  return header and little_endian(#header, 8) .. bytes:sub(9) or bytes
end

function target.test(mutated)
  local bytes = repair(mutated)
  if not safetensors.recognises(bytes) then return end
  local ok, tensors, metadata = loading.test(bytes)
  if ok then loading.check_round_trip(".safetensors", tensors, metadata) end
end

return target
