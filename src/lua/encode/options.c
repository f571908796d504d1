#include "lua/encode/encode.h"

bool encode_option_read(const option *given, void *target)
{
    encode_options *options = target;
    if (option_is(given, "max_bytes")) {
        options->max_bytes = option_count(given);
    } else if (option_is(given, "globals")) {
        options->carries_globals = !option_is_second_choice(given, "sender", "receiver");
    } else if (option_is(given, "compact")) {
        options->compact = option_boolean(given);
    } else if (option_is(given, "strip")) {
        options->strip = option_boolean(given);
    } else if (option_is(given, "replace")) {
        if (!lua_isfunction(given->L, -1)) option_refuse(given, "a function");
        lua_pushvalue(given->L, -1);
        lua_insert(given->L, -3); /* below the key, where it outlasts the traversal */
        options->replace = lua_gettop(given->L) - 2;
    } else {
        return false;
    }
    return true;
}
