/* The parts of the library that targets need and that Lua cannot reach. */
#include "../../tests/container_repair.h"
#include "core/bytecode/variable_uses.h"
#include "core/message/envelope.h"
#include "host.h"
#include "lua/raise.h"
#include "lua/state/codec_state.h"

static int push_repaired(lua_State *L, void (*repair)(uint8_t *bytes, size_t size), size_t least_size)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    uint8_t *copy = memcpy(lua_newuserdata(L, size), bytes, size);
    if (size >= least_size) repair(copy, size);
    lua_pushlstring(L, (const char *)copy, size);
    return 1;
}

/* repair_envelope(bytes) -> the bytes, with a length and a checksum that fit them */
static int repair_envelope(lua_State *L)
{
    return push_repaired(L, envelope_repair, ENVELOPE_HEADER_SIZE);
}

/* repair_container(bytes) -> likewise */
static int repair_container(lua_State *L)
{
    return push_repaired(L, container_repair, CONTAINER_HEADER_SIZE);
}

/* use_tuned_path(boolean). One state takes both paths, so that their values can be compared. */
static int use_tuned_path(lua_State *L)
{
    codec_state_get(L)->tuned = lua_toboolean(L, 1);
    return 0;
}

/* It copies the text, so that ASan checks where that lies. */
static void set_text(lua_State *L, const char *field, bytecode_text text)
{
    if (!text.data) return;
    lua_pushlstring(L, text.data, text.size);
    lua_setfield(L, -2, field);
}

static void set_number(lua_State *L, const char *field, size_t number)
{
    lua_pushnumber(L, (lua_Number)number);
    lua_setfield(L, -2, field);
}

static void push_facts(lua_State *L, const bytecode *code, const buffer *uses)
{
    lua_newtable(L);
    set_number(L, "prototypes", BUFFER_COUNT(bytecode_prototype, &code->prototypes));
    set_number(L, "upvalues", bytecode_root(code)->upvalue_count);
    set_text(L, "upvalue_names", bytecode_root(code)->upvalue_names);
    set_text(L, "source", code->source);
    for (size_t i = 0; i < BUFFER_COUNT(variable_use, uses); i++) {
        const variable_use *use = BUFFER_ITEMS(variable_use, uses) + i;
        lua_newtable(L);
        set_text(L, "global", use->global);
        set_text(L, "field", use->field);
        set_number(L, "upvalue", use->upvalue);
        lua_rawseti(L, -2, (int)i + 1);
    }
}

/* scan_bytecode(dump) -> a list of the uses of variables, with facts about the dump as its fields */
static int scan_bytecode(lua_State *L)
{
    size_t size;
    const char *dump = luaL_checklstring(L, 1, &size);
    bytecode code = {0};
    buffer uses = {0};
    holdall_error error;
    holdall_status status = bytecode_parse((const uint8_t *)dump, size, &code, &error);
    if (status == HOLDALL_OK && variable_uses_find(&code, &uses)) push_facts(L, &code, &uses);
    buffer_free(&uses);
    bytecode_free(&code);
    if (status != HOLDALL_OK) raise_error(L, &error);
    return 1;
}

void internals_open(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"repair_envelope", repair_envelope},
        {"repair_container", repair_container},
        {"use_tuned_path", use_tuned_path},
        {"scan_bytecode", scan_bytecode},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
