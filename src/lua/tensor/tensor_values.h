/* The Lua values that a tensor's methods take and give: elements, indices, shapes and FFI pointers. */
#pragma once

#include <lua.h>

#include "core/tensor/element.h"

/* Pushes a boolean, a number, or cdata for a complex number or an integer beyond 2^53. Only cdata runs the collector.
 */
void tensor_push_element(lua_State *L, holdall_dtype dtype, const void *address);

/* False for a value that is no boolean, number or numeric cdata. Only cdata runs the collector. `index` is absolute. */
bool tensor_to_element(lua_State *L, int index, element *value);

/* The same, with an argument error. */
element tensor_check_element(lua_State *L, int argument);

/* Replaces the tensor object at the top of the stack with a `c_type *`, which keeps the object alive. */
void tensor_push_pointer(lua_State *L, const char *c_type, bool read_only, void *address);

/* Each of these raises an argument error, and otherwise does not run the collector. */

holdall_dtype tensor_check_dtype(lua_State *L, int argument);

/* A whole number from `least` to `most`. `what` names it in the error. */
int64_t tensor_check_integer(lua_State *L, int argument, const char *what, int64_t least, int64_t most);

/* A shape, or strides. */
typedef struct tensor_sizes {
    int rank;
    int64_t values[HOLDALL_MAX_RANK];
} tensor_sizes;

void tensor_check_sizes(lua_State *L, int argument, tensor_sizes *sizes);
