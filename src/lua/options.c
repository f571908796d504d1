#include "lua/options.h"

#include <lauxlib.h>
#include <string.h>

#include "lua/raise.h"

/* The option whose name and value are the top two of the stack. */
typedef struct option {
    lua_State *L;
    int argument;
    const char *name;
} option;

static bool is(const option *given, const char *name)
{
    return strcmp(given->name, name) == 0;
}

static _Noreturn void refuse(const option *given, const char *wanted)
{
    raise_argument(given->L, given->argument, "option '%s' must be %s", given->name, wanted);
}

static bool boolean_of(const option *given)
{
    if (!lua_isboolean(given->L, -1)) refuse(given, "a boolean");
    return lua_toboolean(given->L, -1);
}

static uint64_t count_of(const option *given)
{
    double count = lua_tonumber(given->L, -1);
    if (lua_type(given->L, -1) != LUA_TNUMBER || !(count >= 0)) refuse(given, "a number that is not negative");
    return count < 0x1p64 ? (uint64_t)count : UINT64_MAX;
}

static bool is_second_choice(const option *given, const char *first, const char *second)
{
    const char *choice = lua_type(given->L, -1) == LUA_TSTRING ? lua_tostring(given->L, -1) : "";
    if (strcmp(choice, first) != 0 && strcmp(choice, second) != 0)
        refuse(given, lua_pushfstring(given->L, "\"%s\" or \"%s\"", first, second));
    return strcmp(choice, second) == 0;
}

/* Returns false for an option that it does not know. */
typedef bool (*option_reader)(const option *given, void *options);

static void read_each(lua_State *L, int index, const char *also, option_reader read, void *options)
{
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING)
            raise_argument(L, index, "options go by name, not by a %s", luaL_typename(L, -2));
        option given = {L, index, lua_tostring(L, -2)};
        if (!read(&given, options) && !(also && is(&given, also)))
            raise_argument(L, index, "unknown option '%s'", given.name);
    }
}

static bool read_encode_option(const option *given, void *target)
{
    encode_options *options = target;
    if (is(given, "max_bytes")) {
        options->max_bytes = count_of(given);
    } else if (is(given, "globals")) {
        options->carries_globals = !is_second_choice(given, "sender", "receiver");
    } else if (is(given, "compact")) {
        options->compact = boolean_of(given);
    } else if (is(given, "strip")) {
        options->strip = boolean_of(given);
    } else if (is(given, "replace")) {
        if (!lua_isfunction(given->L, -1)) refuse(given, "a function");
        lua_pushvalue(given->L, -1);
        lua_insert(given->L, -3); /* below the key, where it outlasts the traversal */
        options->replace = lua_gettop(given->L) - 2;
    } else {
        return false;
    }
    return true;
}

static bool read_decode_option(const option *given, void *target)
{
    decode_options *options = target;
    if (is(given, "trusted"))
        options->trusted = boolean_of(given);
    else if (is(given, "max_bytes"))
        options->max_bytes = count_of(given);
    else if (is(given, "max_depth"))
        options->max_depth = count_of(given);
    else if (is(given, "tensors"))
        options->tensors = is_second_choice(given, "holdall", "torch") ? TENSORS_TORCH : TENSORS_HOLDALL;
    else
        return false;
    return true;
}

void encode_options_read(lua_State *L, int index, const char *also, encode_options *options)
{
    if (!lua_isnoneornil(L, index)) read_each(L, index, also, read_encode_option, options);
}

void decode_options_read(lua_State *L, int index, const char *also, decode_options *options)
{
    if (!lua_isnoneornil(L, index)) read_each(L, index, also, read_decode_option, options);
}
