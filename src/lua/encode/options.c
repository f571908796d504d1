/* Reads the options of `encode`, which `share`, `save`, the audit and pools have too. */
#include "lua/encode/encode.h"

/* Pops a value into the settings. They stand below the option's key, where they outlast the traversal. */
static void add_setting(const option *given, encode_options *options)
{
    lua_State *L = given->L;
    if (!options->settings) {
        lua_newtable(L);
        lua_insert(L, -4);
        options->settings = lua_gettop(L) - 3;
    }
    lua_setfield(L, options->settings, given->name);
}

static void push_set_of_names(const option *given)
{
    lua_State *L = given->L;
    if (!lua_istable(L, -1)) option_refuse(given, "a list of names");
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, -3);) {
        if (lua_type(L, -2) != LUA_TNUMBER || lua_type(L, -1) != LUA_TSTRING) option_refuse(given, "a list of names");
        lua_pushboolean(L, true);
        lua_rawset(L, -4);
    }
}

bool encode_option_read(const option *given, void *target)
{
    encode_options *options = target;
    if (option_is(given, "max_bytes")) {
        options->max_bytes = option_count(given);
    } else if (option_is(given, "globals")) {
        options->carries_globals = !option_is_second_choice(given, "sender", "receiver");
    } else if (option_is(given, "code")) {
        options->names_globals = option_is_second_choice(given, "sender", "receiver");
    } else if (option_is(given, "compact")) {
        options->compact = option_boolean(given);
    } else if (option_is(given, "strip")) {
        options->strip = option_boolean(given);
    } else if (option_is(given, "replace")) {
        if (!lua_isfunction(given->L, -1)) option_refuse(given, "a function");
        lua_pushvalue(given->L, -1);
        add_setting(given, options);
        options->replaces = true;
    } else if (option_is(given, "omit")) {
        push_set_of_names(given);
        add_setting(given, options);
        options->omits = true;
    } else {
        return false;
    }
    return true;
}
