/* What the bindings of files share. Their callers in Lua check the user's arguments. */
#ifndef HOLDALL_LUA_FILE_FILE_BINDING_H
#define HOLDALL_LUA_FILE_FILE_BINDING_H

#include <lauxlib.h>

#include "core/file/progress.h"
#include "core/message/copy_plan.h"

/* Registers a type of userdata under a name. */
void file_object_define(lua_State *L, const char *type, const luaL_Reg *methods, lua_CFunction finalizer);

/* Pushes a zeroed userdata of a registered type. It keeps the call's arguments alive, the first of which is its
 * progress callback, or nil. */
void *file_object_push(lua_State *L, size_t size, const char *type);

/* Makes `work` call the progress callback of the file object at index 1, during the running call. */
void file_object_listen(lua_State *L, progress *work);

/* Raises unless the status is HOLDALL_OK. An error of the progress callback is raised again as it was. */
void file_object_check_status(lua_State *L, holdall_status status, const holdall_error *error);

/* A whole number of bytes, or an argument error. */
uint64_t file_check_size(lua_State *L, int index);

/* Lends the plan, of one storage, that the packing at `index` has; else raises an argument error. */
const copy_plan *file_packing_check(lua_State *L, int index);

void file_input_binding_open(lua_State *L);
void file_output_binding_open(lua_State *L);
void file_packing_binding_open(lua_State *L);
void appender_binding_open(lua_State *L);

#endif
