/* What the bindings of files share. Their callers in Lua check the user's arguments. */
#pragma once

#include "core/file/file_input.h"
#include "core/message/copy_plan.h"
#include "lua/bindings.h"

/* Pushes a zeroed userdata. It keeps the call's arguments alive, the first of which is its
 * progress callback, or nil. */
void *file_object_push(lua_State *L, size_t size, const userdata_type *type);

/* Makes `work` call the progress callback of the file object at index 1, during the running call. */
void file_object_listen(lua_State *L, progress *work);

/* Raises unless the status is HOLDALL_OK. An error of the progress callback is raised again as it was. */
void file_object_check_status(lua_State *L, holdall_status status, const holdall_error *error);

/* As CALL_OR_RAISE, for a function that may call the progress callback. */
#define FILE_CALL(L, function, ...)                                                                                    \
    do {                                                                                                               \
        holdall_error error;                                                                                           \
        file_object_check_status(L, function(__VA_ARGS__, &error), &error);                                            \
    } while (0)

/* Lends the open input at index 1, or raises. */
file_input *file_input_check(lua_State *L);

/* A whole number of bytes, or an argument error. */
uint64_t file_check_size(lua_State *L, int index);

/* Lends the plan, of one storage, that the packing at `index` has; else raises an argument error. */
const copy_plan *file_packing_check(lua_State *L, int index);
