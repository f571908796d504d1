-- NumPy's .npz files, and so zip archives.

local holdall = require "holdall"
local loading = require "fuzz.loading"
local scratch = require "fuzz.scratch"
local values = require "fuzz.values"
local zip = require "zip_fixture"

local target = {}

local OBJECTS = "\128\3cnumpy.core.multiarray\n_reconstruct\n)R(K\1K\1K\2\134N\137](NK\7etb."

target.words = {
  "PK\1\2", "PK\3\4", "PK\5\6", "PK\6\6", "PK\6\7", "\255\255\255\255", "\1\0\24\0", ".npy", "'<U2'", "'|S3'",
  "'|O'", "[('a', '<i4')]",
}

function target.seeds()
  local array = scratch.saved(".npy", values.matrix "int32")
  return {
    scratch.saved(".npz", {}),
    scratch.saved(".npz", { a = values.matrix "float64", b = holdall.tensor("bool", { 0 }) }),
    zip.archive { { "a.npy", array, deflates = true }, { "note", "text" } },
    zip.archive { { "a.npy", array, crc = 0 }, { "b.npy", (array:gsub("<i4", "<U1")), crc = 0 } },
    zip.archive { { "a.npy", (array:gsub("'<i4'", "[('')]", 1):gsub(" \n", "\n", 1)), crc = 0 } },
    zip.archive { { "a.npy", array:match("^.-\n"):gsub("'<i4'", "'|O' ") .. OBJECTS, crc = 0 } },
  }
end

function target.test(bytes)
  if bytes:find "^PK" then loading.test(bytes) end
end

return target
