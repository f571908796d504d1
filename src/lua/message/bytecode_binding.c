/* What holdall.codec.closures and holdall.codec.globals need to know of bytecode. */
#include <lauxlib.h>

#include "core/message/factory.h"
#include "lua/bindings.h"
#include "lua/raise.h"

#define SCRATCH_METATABLE "holdall.bytecode"

typedef struct scratch {
    bytecode code;
    buffer output;
} scratch;

static int free_scratch(lua_State *L)
{
    scratch *memory = lua_touserdata(L, 1);
    bytecode_free(&memory->code);
    buffer_free(&memory->output);
    return 0;
}

/* Parses the dump that is the first argument. */
static scratch *parse_argument(lua_State *L)
{
    size_t size;
    const char *dump = luaL_checklstring(L, 1, &size);
    scratch *memory = lua_newuserdata(L, sizeof *memory);
    *memory = (scratch){0};
    luaL_setmetatable(L, SCRATCH_METATABLE);
    holdall_error error;
    if (bytecode_parse((const uint8_t *)dump, size, &memory->code, &error) != HOLDALL_OK) raise_error(L, &error);
    return memory;
}

/* Returns a rewritten dump, and the function's number of upvalues. */
static int rewrite(lua_State *L, holdall_status (*write)(const bytecode *, buffer *, holdall_error *))
{
    scratch *memory = parse_argument(L);
    holdall_error error;
    if (write(&memory->code, &memory->output, &error) != HOLDALL_OK) raise_error(L, &error);
    lua_pushlstring(L, (const char *)memory->output.data, memory->output.size);
    buffer_free(&memory->output);
    lua_pushinteger(L, bytecode_root(&memory->code)->upvalue_count);
    return 2;
}

static int factory_dump(lua_State *L)
{
    return rewrite(L, factory_write);
}

static int portable_dump(lua_State *L)
{
    return rewrite(L, factory_write_portable);
}

static void note_global(void *context, bytecode_text name, bool is_write)
{
    lua_State *L = context;
    lua_pushlstring(L, name.data, name.size);
    lua_pushboolean(L, 1);
    lua_rawset(L, is_write ? -3 : -4);
}

/* Returns the sets of the globals that a dump reads and that it assigns. */
static int scan_globals(lua_State *L)
{
    const scratch *memory = parse_argument(L);
    lua_newtable(L);
    lua_newtable(L);
    bytecode_visit_globals(&memory->code, note_global, L);
    return 2;
}

void bytecode_binding_open(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"factory_dump", factory_dump}, {"portable_dump", portable_dump}, {"scan_globals", scan_globals}, {NULL, NULL}};
    luaL_newmetatable(L, SCRATCH_METATABLE);
    lua_pushcfunction(L, free_scratch);
    lua_setfield(L, -2, "__gc");
    lua_pop(L, 1);
    luaL_setfuncs(L, functions, 0);
}
