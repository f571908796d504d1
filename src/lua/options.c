#include "lua/options.h"

#include <lauxlib.h>
#include <string.h>

#include "lua/raise.h"

void option_refuse(const option *given, const char *wanted)
{
    raise_argument(given->L, given->argument, "option '%s' must be %s", given->name, wanted);
}

uint64_t option_count(const option *given)
{
    double count = lua_tonumber(given->L, -1);
    if (lua_type(given->L, -1) != LUA_TNUMBER || !(count >= 0)) option_refuse(given, "a number that is not negative");
    return count < 0x1p64 ? (uint64_t)count : UINT64_MAX;
}

bool option_is_second_choice(const option *given, const char *first, const char *second)
{
    const char *choice = lua_type(given->L, -1) == LUA_TSTRING ? lua_tostring(given->L, -1) : "";
    if (strcmp(choice, first) != 0 && strcmp(choice, second) != 0)
        option_refuse(given, lua_pushfstring(given->L, "\"%s\" or \"%s\"", first, second));
    return strcmp(choice, second) == 0;
}

void options_read(lua_State *L, int index, const char *also, option_reader read, void *options)
{
    if (lua_isnoneornil(L, index)) return;
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING)
            raise_argument(L, index, "options go by name, not by a %s", luaL_typename(L, -2));
        option given = {L, index, lua_tostring(L, -2)};
        if (!read(&given, options) && !(also && option_is(&given, also)))
            raise_argument(L, index, "unknown option '%s'", given.name);
    }
}
