/* What holdall's Lua modules need to know of bytecode. */
#include <lauxlib.h>

#include "core/bytecode/factory.h"
#include "core/bytecode/variable_uses.h"
#include "core/checksum.h"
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

static void add_to_set(lua_State *L, int set, bytecode_text name)
{
    lua_pushlstring(L, name.data, name.size);
    lua_pushboolean(L, 1);
    lua_rawset(L, set - 2);
}

/* Returns the sets of the globals that a dump reads, that it assigns, also as `_G.name`, and that it reads so. */
static int scan_globals(lua_State *L)
{
    scratch *memory = parse_argument(L);
    if (!variable_uses_find(&memory->code, &memory->output)) raise_no_memory(L);
    for (int set = 0; set < 3; set++)
        lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(variable_use, &memory->output); i++) {
        const variable_use *use = BUFFER_ITEMS(variable_use, &memory->output) + i;
        if (!use->global.data) continue;
        add_to_set(L, use->action == USE_ASSIGNS ? -2 : -3, use->global);
        if (use->field.data && use->global.size == 2 && memcmp(use->global.data, "_G", 2) == 0)
            add_to_set(L, use->action == USE_SETS_FIELD ? -2 : -1, use->field);
    }
    buffer_free(&memory->output);
    return 3;
}

/* Returns 31 bits that stand for a dump's instructions, strings and upvalues. Lines are left out, and so are template
 * tables, whose order differs from run to run. */
static int code_hash(lua_State *L)
{
    const bytecode *code = &parse_argument(L)->code;
    uint64_t hash = 0;
    for (size_t i = 0; i < BUFFER_COUNT(bytecode_prototype, &code->prototypes); i++) {
        const bytecode_prototype *prototype = BUFFER_ITEMS(bytecode_prototype, &code->prototypes) + i;
        hash = 31 * hash + checksum_of(prototype->instructions, 4 * (size_t)prototype->instruction_count);
        hash = 31 * hash + checksum_of(prototype->upvalue_names.data, prototype->upvalue_names.size);
    }
    for (size_t i = 0; i < BUFFER_COUNT(bytecode_constant, &code->constants); i++) {
        bytecode_text string = BUFFER_ITEMS(bytecode_constant, &code->constants)[i].string;
        hash = 31 * hash + checksum_of(string.data, string.size);
    }
    lua_pushnumber(L, (lua_Number)(hash >> 33));
    return 1;
}

/* Returns the chunk name and the first line of a dump; the name is empty if it was stripped. */
static int dump_source(lua_State *L)
{
    const bytecode *code = &parse_argument(L)->code;
    lua_pushlstring(L, code->source.data ? code->source.data : "", code->source.size);
    lua_pushnumber(L, bytecode_root(code)->first_line);
    return 2;
}

const luaL_Reg bytecode_functions[] = {{"dump_source", dump_source},     {"factory_dump", factory_dump},
                                       {"portable_dump", portable_dump}, {"scan_globals", scan_globals},
                                       {"code_hash", code_hash},         {NULL, NULL}};
