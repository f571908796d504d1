/* What holdall.codec.closures and holdall.codec.globals need to know of bytecode. */
#include <lauxlib.h>

#include "core/message/factory.h"
#include "core/message/variable_uses.h"
#include "lua/bindings.h"
#include "lua/raise.h"

typedef struct scratch {
    bytecode code;
    buffer output;
} scratch;

static void free_scratch(void *pointer)
{
    scratch *memory = pointer;
    bytecode_free(&memory->code);
    buffer_free(&memory->output);
}

/* Parses the dump that is the first argument. */
static scratch *parse_argument(lua_State *L)
{
    size_t size;
    const char *dump = luaL_checklstring(L, 1, &size);
    scratch *memory = binding_push_scratch(L, sizeof *memory, free_scratch);
    CALL_OR_RAISE(L, bytecode_parse, (const uint8_t *)dump, size, &memory->code);
    return memory;
}

/* Returns a rewritten dump, and the function's number of upvalues. */
static int rewrite(lua_State *L, holdall_status (*write)(const bytecode *, buffer *, holdall_error *))
{
    scratch *memory = parse_argument(L);
    CALL_OR_RAISE(L, write, &memory->code, &memory->output);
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

/* Returns the sets of the globals that a dump reads and that it assigns. */
static int scan_globals(lua_State *L)
{
    scratch *memory = parse_argument(L);
    if (!variable_uses_find(&memory->code, &memory->output)) raise_no_memory(L);
    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(variable_use, &memory->output); i++) {
        const variable_use *use = BUFFER_ITEMS(variable_use, &memory->output) + i;
        if (!use->global.data) continue;
        lua_pushlstring(L, use->global.data, use->global.size);
        lua_pushboolean(L, 1);
        lua_rawset(L, use->action == USE_ASSIGNS ? -3 : -4);
    }
    buffer_free(&memory->output);
    return 2;
}

const luaL_Reg bytecode_functions[] = {
    {"factory_dump", factory_dump}, {"portable_dump", portable_dump}, {"scan_globals", scan_globals}, {NULL, NULL}};
