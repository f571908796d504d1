/* Tensors and storages as Lua values. A storage object is a tensor of rank 1 that covers its storage. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Names in the registry. */
#define TENSOR_METATABLE "holdall.tensor"
#define STORAGE_METATABLE "holdall.storage"
#define TENSOR_POINTERS "holdall.pointers" /* weak keys: from an FFI pointer to the tensor object that it keeps */

typedef enum tensor_role {
    ROLE_NONE,
    ROLE_TENSOR,
    ROLE_STORAGE
} tensor_role;

/* Pushes a new object with a reference of its own, or the storage's object for that dtype if the state has one. Counts
 * a storage that is new to the state as pressure. It may run the collector, and may raise, holding nothing. */
void tensor_object_push(lua_State *L, holdall_tensor *tensor, tensor_role role);

/* Says what the value at `index` is, and lends its tensor: null once it was released. Never raises or allocates. */
tensor_role tensor_object_test(lua_State *L, int index, holdall_tensor **tensor);

/* Lends the tensor of an object of that role, or of either for ROLE_NONE; else raises an argument error. A finalizer
 * may release it, so the loan ends with the next call that can run the collector. */
holdall_tensor *tensor_object_check(lua_State *L, int index, tensor_role role);

/* Pushes an empty tensor object and returns its slot. The object owns the reference that the caller stores there,
 * which makes it the way to hold a tensor across calls that may raise. The storage is not counted as pressure. */
holdall_tensor **tensor_object_prepare(lua_State *L);

/* Pushes an object that no Lua code has, with the tensor of the object at `index`, and lends that for as long. */
holdall_tensor *tensor_object_pin(lua_State *L, int index);

/* Makes a tensor, without running the collector. Tried once more after a collection if it fails for lack of memory. */
typedef holdall_status (*tensor_maker)(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error);

/* Pushes and lends a tensor on a new storage of about `size` bytes, after the collector has had its turn; or raises. */
holdall_tensor *tensor_object_make(lua_State *L, size_t size, tensor_maker make, const void *recipe);

/* Drops the reference of the object at `index` now, if it has one. */
void tensor_object_release(lua_State *L, int index);

/* Does so for every object of the state that is on a foreign storage. */
void tensor_object_release_foreign(lua_State *L);

/* Makes the tables that this module keeps in the registry, but for the metatables. */
void tensor_object_open(lua_State *L);
