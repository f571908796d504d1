/* Tensors and storages as Lua values. A storage object is a tensor of rank 1 that covers its storage. */
#ifndef HOLDALL_LUA_TENSOR_OBJECT_H
#define HOLDALL_LUA_TENSOR_OBJECT_H

#include <lua.h>

#include "holdall.h"

typedef enum tensor_role {
    ROLE_NONE,
    ROLE_TENSOR,
    ROLE_STORAGE
} tensor_role;

/* Pushes a new object with a reference of its own. It may run the collector, and may raise, holding nothing. */
void tensor_object_push(lua_State *L, holdall_tensor *tensor, tensor_role role);

/* Says what the value at `index` is, and lends its tensor: null once it was released. Never raises or allocates. */
tensor_role tensor_object_test(lua_State *L, int index, holdall_tensor **tensor);

#endif
