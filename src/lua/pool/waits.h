/* Waiting for channels and futures, in such a way that Ctrl-C and a stop get through. */
#pragma once

#include <lua.h>

#include "core/message/channel.h"
#include "core/pool/ticket.h"

#define SECONDS_BETWEEN_HOOKS 0.1

/* What a long wait does now and then. It may raise. */
void wait_pause(lua_State *L);

/* Reads an optional number of seconds; none is infinite. */
double wait_check_seconds(lua_State *L, int index);

/* A call on a channel, or else a ticket that is to settle. The caller has a reference to either. */
typedef struct awaited {
    channel *channel;
    channel_call call;
    ticket *ticket;
    watch changes;
} awaited;

/* Tries each in turn until one need not wait, and returns its index; or `count` when the time is up. It may raise. */
size_t wait_for_first(lua_State *L, awaited *list, size_t count, double seconds);

/* holdall.wait_any */
int wait_any(lua_State *L);
