/* The parts of the Lua module `holdall.core`. Each adds its functions to the table at the top of the stack. */
#ifndef HOLDALL_LUA_BINDINGS_H
#define HOLDALL_LUA_BINDINGS_H

#include <lua.h>

void tensor_binding_open(lua_State *L);
void message_binding_open(lua_State *L);
void codec_binding_open(lua_State *L);
void bytecode_binding_open(lua_State *L);
void handle_binding_open(lua_State *L);
void pool_binding_open(lua_State *L);
void graph_binding_open(lua_State *L);
void census_binding_open(lua_State *L);
void system_binding_open(lua_State *L);
void file_binding_open(lua_State *L);
void msgpack_binding_open(lua_State *L);
void torch_binding_open(lua_State *L);

#endif
