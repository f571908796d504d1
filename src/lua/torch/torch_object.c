#include "lua/torch/torch_object.h"

#include <string.h>

#include "core/torch/torch_tensor.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

/* Torch7 keeps each class under its name in the registry, and the name under the class. */
static const struct {
    holdall_dtype dtype;
    const char *tensor, *storage;
} CLASSES[] = {
    {HOLDALL_FLOAT64, "torch.DoubleTensor", "torch.DoubleStorage"},
    {HOLDALL_FLOAT32, "torch.FloatTensor", "torch.FloatStorage"},
    {HOLDALL_INT8, "torch.CharTensor", "torch.CharStorage"},
    {HOLDALL_INT64, "torch.LongTensor", "torch.LongStorage"},
    {HOLDALL_UINT8, "torch.ByteTensor", "torch.ByteStorage"},
    {HOLDALL_INT32, "torch.IntTensor", "torch.IntStorage"},
    {HOLDALL_INT16, "torch.ShortTensor", "torch.ShortStorage"},
    {HOLDALL_FLOAT16, "torch.HalfTensor", "torch.HalfStorage"},
};

enum {
    CLASS_COUNT = sizeof CLASSES / sizeof *CLASSES
};

bool torch_object_test(lua_State *L, int index, torch_object *object)
{
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return false;
    lua_rawget(L, LUA_REGISTRYINDEX);
    const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    lua_pop(L, 1);
    for (size_t i = 0; name && i < CLASS_COUNT; i++) {
        bool is_tensor = strcmp(name, CLASSES[i].tensor) == 0;
        if (!is_tensor && strcmp(name, CLASSES[i].storage) != 0) continue;
        void *pointer = *(void **)lua_touserdata(L, index);
        th_tensor *tensor = is_tensor ? pointer : NULL;
        *object = (torch_object){is_tensor ? CLASSES[i].tensor : CLASSES[i].storage, CLASSES[i].dtype, tensor,
                                 tensor ? tensor->storage : pointer};
        return true;
    }
    return false;
}

const torch_runtime *torch_object_runtime(lua_State *L)
{
    const torch_runtime *runtime = torch_runtime_find();
    if (!runtime) raise_status(L, HOLDALL_MISSING, "Torch7's library TH is not loaded; require \"torch\" first");
    return runtime;
}

bool torch_object_replace_with_view(lua_State *L, int index)
{
    torch_object source;
    if (!torch_object_test(L, index, &source) || !source.tensor) return false;
    const torch_runtime *runtime = torch_object_runtime(L);
    holdall_tensor **slot = tensor_object_prepare(L);
    holdall_error error;
    holdall_status status = torch_tensor_lend(runtime, source.tensor, source.dtype, TORCH_TO_COPY, slot, &error);
    if (status == HOLDALL_INVALID) raise_argument(L, index, "%s", error_detail(&error));
    if (status != HOLDALL_OK) raise_error(L, &error);
    lua_replace(L, index);
    return true;
}

/* Pushes a userdata and its class. They are joined later, as Torch7's finalizers refuse a null pointer. */
static void *push_empty(lua_State *L, holdall_dtype dtype, bool is_tensor)
{
    size_t i = 0;
    while (i < CLASS_COUNT && CLASSES[i].dtype != dtype)
        i++;
    if (i == CLASS_COUNT)
        raise_status(L, HOLDALL_INCOMPATIBLE, "Torch7 has no tensors of %s; use holdall's own, or another dtype",
                     holdall_dtype_name(dtype));
    void **slot = (void **)lua_newuserdata(L, sizeof(void *));
    const char *name = is_tensor ? CLASSES[i].tensor : CLASSES[i].storage;
    lua_getfield(L, LUA_REGISTRYINDEX, name);
    if (!lua_istable(L, -1)) raise_status(L, HOLDALL_MISSING, "the class %s; install a Torch7 that has it", name);
    return (void *)slot;
}

void torch_object_complete(lua_State *L)
{
    lua_setmetatable(L, -2);
}

th_tensor *torch_object_push_tensor(lua_State *L, holdall_dtype dtype)
{
    th_tensor **slot = (th_tensor **)push_empty(L, dtype, true);
    *slot = torch_object_runtime(L)->new_tensor();
    torch_object_complete(L);
    return *slot;
}

th_storage **torch_object_prepare_storage(lua_State *L, holdall_dtype dtype)
{
    return (th_storage **)push_empty(L, dtype, false);
}
