/* The parts of the Lua module `holdall.core`, and what they all need of Lua. */
#pragma once

#include <lauxlib.h>
#include <stdint.h>

enum {
    LUA_TCDATA = 10 /* which lua.h does not name */
};

extern const luaL_Reg appender_functions[], bytecode_functions[], census_functions[], file_input_functions[],
    file_output_functions[], file_packing_functions[], records_functions[], zip_functions[], graph_functions[],
    msgpack_functions[], snapshot_functions[], system_functions[], tensor_functions[], torch_functions[],
    torch_carrier_functions[];

/* Each adds to the table at the top of the stack what needs more than such a list. */
void tensor_binding_open(lua_State *L);
void message_binding_open(lua_State *L);
void codec_binding_open(lua_State *L);
void handle_binding_open(lua_State *L);
void pool_binding_open(lua_State *L);
void channel_binding_open(lua_State *L);
void census_binding_open(lua_State *L);
void torch_binding_open(lua_State *L);

typedef struct userdata_type {
    const char *name;
    lua_CFunction finalizer;    /* may be null */
    const luaL_Reg *methods[3]; /* each may be null */
} userdata_type;

/* Pushes a zeroed userdata, and makes the metatable of its type on first use. */
void *binding_push_userdata(lua_State *L, size_t size, const userdata_type *type);

/* The same for memory that only has to outlast an error: the collector calls `dispose` on it. */
void *binding_push_scratch(lua_State *L, size_t size, void (*dispose)(void *scratch));

/* Pushes a table whose keys or values are weak, as `mode` says. */
void binding_push_weak_table(lua_State *L, const char *mode);

/* Pushes one of holdall's Lua modules, and loads it if need be. */
void binding_require(lua_State *L, const char *module);

/* Adds a number to the list at the top of the stack, which has `*length` items. */
void binding_append(lua_State *L, int *length, lua_Number number);

void binding_push_list(lua_State *L, const uint32_t *numbers, size_t count);

/* These set a field of the table at the top of the stack. */
void binding_set_number(lua_State *L, const char *name, uint64_t number);
void binding_set_boolean(lua_State *L, const char *name, int value);
