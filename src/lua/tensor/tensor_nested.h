/* Tensors to and from nested Lua tables. Access is raw. Both functions raise on failure. */
#pragma once

#include <lua.h>

#include "holdall.h"

/* Pushes the elements as nested tables, or the one element at rank 0. The caller keeps the tensor alive. */
void tensor_nested_push_table(lua_State *L, const holdall_tensor *tensor);

/* Pushes and lends a new tensor of the tables, or the lone element, at `argument`. Without a `dtype` it is float64, or
 * the type of the first element that is not a Lua number. */
holdall_tensor *tensor_nested_push_tensor(lua_State *L, int argument, const holdall_dtype *dtype);
