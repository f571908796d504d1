/* Channels as Lua values. A state has one object for each, so they compare equal and serve as keys. */
#pragma once

#include "core/message/channel.h"
#include "lua/state/codec_state.h"

#define CHANNEL_METATABLE "holdall.channel"

typedef struct channel_object {
    channel *channel; /* null once it was collected */
    codec_state *codec;
    holdall_message *in_transit; /* what is being decoded, which may raise */
} channel_object;

/* Pushes the channel's object, which retains it. */
void channel_object_push(lua_State *L, channel *shown);

/* Lends the channel at `index`, or returns null for any other value. */
channel *channel_object_test(lua_State *L, int index);
