-- PyTorch's checkpoints. What is neither layout is taken for the pickle in one.

local fixture = require "pytorch_fixture"
local loading = require "fuzz.loading"

local target = {}

target.words = {
  "ctorch\nLongStorage\n", "ctorch.storage\nUntypedStorage\n", "ctorch._utils\n_rebuild_tensor_v3\n",
  "ctorch._tensor\n_rebuild_from_type_v2\n", "c_codecs\nencode\n", "cbuiltins\nset\n", "ctorch\nSize\n",
  fixture.text "latin1", fixture.text "module", "ctorch\nuint16\n", "\138\9", "\147", "\148", "\146", "I-12\n",
}

local DTYPE = fixture.call("numpy", "dtype", fixture.text "i2") .. "(K\3" .. fixture.text "<" .. "tb"

function target.seeds()
  return {
    fixture.MODEL, fixture.archive(fixture.MODEL), fixture.legacy(fixture.MODEL),
    fixture.call("numpy.core.multiarray", "scalar", DTYPE .. "C\2ab"),
    fixture.call("numpy.core.multiarray", "_reconstruct") .. "q\0(K\1K\2\133" .. DTYPE .. "\137C\4abcdtb",
  }
end

function target.test(bytes)
  local is_file = bytes:find "^PK" or bytes:find "^\128"
  loading.test(is_file and bytes or fixture.archive(bytes))
end

return target
