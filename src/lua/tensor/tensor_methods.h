/* The methods and operators of tensor objects and storage objects. */
#ifndef HOLDALL_LUA_TENSOR_TENSOR_METHODS_H
#define HOLDALL_LUA_TENSOR_TENSOR_METHODS_H

#include <lua.h>

/* Makes the two metatables. */
void tensor_methods_open(lua_State *L);

#endif
