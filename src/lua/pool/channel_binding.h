/* holdall.channel, and the methods of a channel. */
#pragma once

#include <lua.h>

#include "core/message/channel.h"

/* Lends the channel at `index`, or returns null for any other value. Raises `closed` for one that cannot be used. */
channel *channel_binding_test(lua_State *L, int index);
