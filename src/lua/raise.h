/* Raises holdall's errors in Lua. Whatever the caller holds then must belong to the collector. */
#pragma once

#include <lua.h>

#include "core/error.h"

/* Raises the message as it is, but HOLDALL_INVALID as an ordinary Lua error, with the caller's position. */
COLD _Noreturn void raise_error(lua_State *L, const holdall_error *error);

/* Calls a function whose last parameter is a holdall_error, and raises that if it fails. */
#define CALL_OR_RAISE(L, function, ...)                                                                                \
    do {                                                                                                               \
        holdall_error failure;                                                                                         \
        if (function(__VA_ARGS__, &failure) != HOLDALL_OK) raise_error(L, &failure);                                   \
    } while (0)

/* Raises "holdall: CODE: " and the formatted text. */
COLD PRINTF_LIKE(3, 4) _Noreturn void raise_status(lua_State *L, holdall_status status, const char *format, ...);

COLD _Noreturn void raise_no_memory(lua_State *L);

/* Raises "bad argument #N to 'function' (text)". */
COLD PRINTF_LIKE(3, 4) _Noreturn void raise_argument(lua_State *L, int argument, const char *format, ...);

/* Raises the value at the top of the stack. */
COLD _Noreturn void raise_top(lua_State *L);

/* Makes room for `slots` more values. In a newer LuaJIT, luaL_checkstack calls a lack of memory a stack overflow. */
static inline void raise_unless_stack_fits(lua_State *L, int slots)
{
    if (UNLIKELY(!lua_checkstack(L, slots)))
        raise_status(L, HOLDALL_TOO_LARGE, "not enough memory for Lua's stack, or it has overflowed");
}
