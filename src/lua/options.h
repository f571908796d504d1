/* Reads a table of options. An unknown or wrong one raises an argument error. */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The option whose name and value are the top two of the stack. */
typedef struct option {
    lua_State *L;
    int argument;
    const char *name;
} option;

/* Returns false for an option that it does not know. */
typedef bool (*option_reader)(const option *given, void *options);

/* Calls `read` for each option in the table at `index`, which may be nil or none. `also` names one more option to let
 * pass, or is null. */
void options_read(lua_State *L, int index, const char *also, option_reader read, void *options);

uint64_t option_count(const option *given);
bool option_is_second_choice(const option *given, const char *first, const char *second);
_Noreturn void option_refuse(const option *given, const char *wanted);

static inline bool option_is(const option *given, const char *name)
{
    return strcmp(given->name, name) == 0;
}

static inline bool option_boolean(const option *given)
{
    if (!lua_isboolean(given->L, -1)) option_refuse(given, "a boolean");
    return lua_toboolean(given->L, -1);
}
