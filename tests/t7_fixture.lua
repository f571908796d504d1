-- Builds the bytes of .t7 files by hand, in each of the format's encodings.

local ffi = require "ffi"

local t7_fixture = {}

local C_TYPES = {
  Byte = "uint8_t", Char = "int8_t", Short = "int16_t", Int = "int32_t", Long = "int64_t", Float = "float",
  Double = "double", Cuda = "float", CudaLong = "int64_t", CudaDouble = "double", CudaByte = "uint8_t",
}

-- `encoding` is "b64", "b32" or "ascii". Each function of the result returns bytes; objects take their index first.
function t7_fixture.new(encoding)
  local f = {}

  function f.numbers(word, list)
    local c_type = encoding == "b32" and C_TYPES[word] == "int64_t" and "int32_t" or C_TYPES[word]
    if #list == 0 then return "" end
    if encoding == "ascii" and (word == "Half" or ffi.sizeof(c_type) > 1) then
      local words = {}
      for i, number in ipairs(list) do words[i] = type(number) == "number" and ("%.17g"):format(number) or number end
      return table.concat(words, " ") .. "\n"
    end
    local array = ffi.new(c_type .. "[?]", #list, list)
    return ffi.string(array, ffi.sizeof(array)) .. (encoding == "ascii" and "\n" or "")
  end

  function f.int(number) return f.numbers("Int", { number }) end
  function f.long(number) return f.numbers("Long", { number }) end
  function f.text(text) return f.int(#text) .. text .. (encoding == "ascii" and #text > 0 and "\n" or "") end

  f.null = f.int(0)
  function f.number(number) return f.int(1) .. f.numbers("Double", { number }) end
  function f.string(text) return f.int(2) .. f.text(text) end
  function f.boolean(truth) return f.int(5) .. f.int(truth and 1 or 0) end
  function f.reference(tag, index) return f.int(tag) .. f.int(index) end

  -- `items` are keys and values in turn.
  function f.table(index, items) return f.reference(3, index) .. f.int(#items / 2) .. table.concat(items) end

  function f.list(index, values)
    local items = {}
    for i, value in ipairs(values) do items[2 * i - 1], items[2 * i] = f.number(i), value end
    return f.table(index, items)
  end

  function f.object(index, class, state, version)
    return f.reference(4, index) .. f.text("V " .. (version or 1)) .. f.text(class) .. state
  end

  function f.storage(index, word, list)
    return f.object(index, "torch." .. word .. "Storage", f.long(#list) .. f.numbers(word, list))
  end

  function f.tensor(index, word, shape, strides, offset, storage)
    local layout = f.int(#shape) .. f.numbers("Long", shape) .. f.numbers("Long", strides) .. f.long(offset)
    return f.object(index, "torch." .. word .. "Tensor", layout .. storage)
  end

  -- Takes two indices, from `index` on.
  function f.vector(index, word, list)
    return f.tensor(index, word, { #list }, { 1 }, 1, f.storage(index + 1, word, list))
  end

  function f.upvalue(index, name, id, value)
    return f.table(index, { f.string "name", f.string(name), f.string "id", f.number(id), f.string "value", value })
  end

  -- Takes two indices, from `index` on.
  function f.closure(index, dump, upvalues, tag)
    return f.reference(tag or 8, index) .. f.text(dump) .. f.list(index + 1, upvalues)
  end

  return f
end

return t7_fixture
