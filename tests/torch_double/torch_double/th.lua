-- The model of TH in th.c, loaded into the global scope, where the bridge looks for it.

local ffi = require "ffi"

ffi.cdef [[
  typedef struct { void *data; ptrdiff_t count; int refcount; } th_storage;
  typedef struct { long *shape, *strides; int rank; th_storage *storage; ptrdiff_t offset; } th_tensor;
  void *THAlloc(ptrdiff_t size);
  th_tensor *THByteTensor_new(void);
  th_storage *THByteStorage_new(void);
  void THByteStorage_free(th_storage *storage);
  void th_free(void *block);
  void th_retain(th_storage *storage);
  const char *th_resize(th_storage *storage, ptrdiff_t count, ptrdiff_t element_size);
]]
ffi.load(assert(package.searchpath("tests.torch_double", package.cpath)), true)

local th = { C = ffi.C }

-- Makes an object of the class, which takes over the reference.
function th.box(pointer, class_name)
  local box = require("tests.torch_double").new_box()
  ffi.cast("void **", box)[0] = pointer
  debug.setmetatable(box, debug.getregistry()[class_name])
  return box
end

function th.storage(box) return ffi.cast("th_storage **", box)[0] end
function th.tensor(box) return ffi.cast("th_tensor **", box)[0] end

return th
