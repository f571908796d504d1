/* holdall's C interface for a program or module that has a Lua state. holdall.h has the types and the ownership rule.
 *
 * A function that returns a status never jumps, and on failure leaves the stack as it was. It needs four free slots,
 * and calls `require "holdall"` if the state has not, so Lua's standard libraries must be open and package.path must
 * find holdall.lua. `options` is the stack index of a table, as the Lua function of that name takes it, or 0 for none.
 * An error of the user's own Lua code, such as a hook's, is HOLDALL_INVALID. */
#ifndef HOLDALL_LUA_H
#define HOLDALL_LUA_H

#include "holdall.h"

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

/* The entry point of the Lua module `holdall.core`, for package.preload. */
HOLDALL_API int luaopen_holdall_core(lua_State *L);

/* Tensors */

/* Pushes a Lua tensor, which adds a reference of its own: the caller still releases the one that it has. A storage
 * that is new to the state counts as pressure on its collector, which may run. */
HOLDALL_API holdall_status holdall_lua_push_tensor(lua_State *L, holdall_tensor *tensor, holdall_error *error);

/* Lends the tensor at `index`, until the Lua tensor is collected or released; retain it to keep it, or before running
 * Lua code that might release it. Null for any other value, and for a tensor that was released. */
HOLDALL_API holdall_tensor *holdall_lua_test_tensor(lua_State *L, int index);

/* Lends likewise, but raises a Lua argument error instead of returning null. The one function that jumps. */
HOLDALL_API holdall_tensor *holdall_lua_check_tensor(lua_State *L, int index);

/* Strings */

/* Pushes the value at `index` as a self-contained string, like holdall.encode. */
HOLDALL_API holdall_status holdall_lua_encode(lua_State *L, int index, int options, holdall_error *error);

/* Pushes the value of an encoded string or a handle, like holdall.decode: as data only, unless `options` has
 * `trusted = true`. The bytes stay the caller's, and the value does not refer to them. */
HOLDALL_API holdall_status holdall_lua_decode(lua_State *L, const void *bytes, size_t size, int options,
                                              holdall_error *error);

/* Messages */

/* Makes a message of the value at `index`, like holdall.share, and pushes nothing. The message may go to any thread,
 * and outlive the state. The caller releases `*message`. */
HOLDALL_API holdall_status holdall_lua_share(lua_State *L, int index, int options, holdall_message **message,
                                             holdall_error *error);

/* Pushes the value of a message, which is trusted. Its tensors add references of their own: the caller still releases
 * the message. */
HOLDALL_API holdall_status holdall_lua_decode_message(lua_State *L, holdall_message *message, int options,
                                                      holdall_error *error);

/* Pushes a message object, which adds a reference of its own: the caller still releases the one that it has. */
HOLDALL_API holdall_status holdall_lua_push_message(lua_State *L, holdall_message *message, holdall_error *error);

/* Lends the message at `index`, as holdall_lua_test_tensor lends a tensor. */
HOLDALL_API holdall_message *holdall_lua_test_message(lua_State *L, int index);

#ifdef __cplusplus
}
#endif

#endif
