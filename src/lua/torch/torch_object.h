/* Torch7's tensors and storages as Lua values: userdata that hold one pointer, and one reference to what it points at.
 */
#pragma once

#include <lua.h>

#include "core/torch/torch_runtime.h"

typedef struct torch_object {
    const char *class_name;
    holdall_dtype dtype;
    th_tensor *tensor;   /* null for a storage */
    th_storage *storage; /* may be null for a tensor */
} torch_object;

/* Says whether the value at `index` is a tensor or storage of a CPU type, and lends it. Never raises or allocates. */
bool torch_object_test(lua_State *L, int index, torch_object *object);

/* Returns TH's functions, or raises `missing`. */
const torch_runtime *torch_object_runtime(lua_State *L);

/* If the argument at `index` is Torch7's tensor, puts a tensor object of ours in its place, for the caller to read at
 * once and release. Returns whether it did. */
bool torch_object_replace_with_view(lua_State *L, int index);

/* Pushes a new empty tensor and lends it. Raises `incompatible` for a dtype that Torch7 lacks. */
th_tensor *torch_object_push_tensor(lua_State *L, holdall_dtype dtype);

/* Pushes the makings of a storage object and returns its slot; raises likewise. Once the caller has stored a reference
 * there, `torch_object_complete` turns them into the object, which owns it, and cannot fail. */
th_storage **torch_object_prepare_storage(lua_State *L, holdall_dtype dtype);
void torch_object_complete(lua_State *L);
