/* What the two classes on the owner's side of a pool share. A pool is a scheduler with its threads, and a
 * future is a ticket. Lua keeps the rest of their state in their environments. */
#pragma once

#include <lauxlib.h>

#include "core/os/thread.h"
#include "core/pool/ticket.h"
#include "lua/pool/waits.h"
#include "lua/raise.h"
#include "lua/state/codec_state.h"
#include "lua/tensor/pressure.h"

#define POOL_METATABLE "holdall.pool"
#define TICKET_METATABLE "holdall.future"

/* The functions of both classes have the metatables and the list of holders as upvalues, which spares lookups. */
#define POOLS lua_upvalueindex(1)
#define TICKETS lua_upvalueindex(2)
#define HOLDERS lua_upvalueindex(3)

typedef struct pool {
    scheduler *scheduler;
    codec_state *codec;
    bool copies_storages, compact;
    bool takes_only_data; /* as results */
    int thread_count, capacity;
    thread_id threads[];
} pool;

static inline void *check_object(lua_State *L, int index, int metatable)
{
    void *object = lua_touserdata(L, index);
    if (!object || !lua_getmetatable(L, index) || !lua_rawequal(L, -1, metatable))
        raise_argument(L, index, "%s expected", metatable == POOLS ? "pool" : "future");
    lua_pop(L, 1);
    return object;
}

static inline void set_class(lua_State *L, int metatable)
{
    lua_pushvalue(L, metatable);
    lua_setmetatable(L, -2);
}

static inline bool is_usable(const scheduler *jobs)
{
    return jobs && !scheduler_was_forked(jobs);
}

static inline void check_usable(lua_State *L, const scheduler *jobs)
{
    if (is_usable(jobs)) return;
    raise_status(L, HOLDALL_CLOSED, "the pool %s; make a new one",
                 jobs ? "belongs to the process that this one was forked from" : "was collected");
}

static inline pool *check_pool(lua_State *L)
{
    pool *self = check_object(L, 1, POOLS);
    check_usable(L, self->scheduler);
    return self;
}

/* Outcomes that nobody reads go only when their futures are collected. */
static inline void weigh_outcomes(lua_State *L, scheduler *jobs)
{
    size_t bytes = scheduler_take_backpressure(jobs);
    if (bytes > 0) pressure_add(L, bytes);
}

static inline void pause_wait(lua_State *L, scheduler *jobs)
{
    weigh_outcomes(L, jobs);
    wait_pause(L);
}

/* The rest is in pool_tickets.c. */

extern const luaL_Reg pool_ticket_functions[];
int pool_ticket_collect(lua_State *L);

/* For a census: lends the message that a finished future holds one reference to, or returns null. Never raises. */
holdall_message *future_object_result(lua_State *L, int index);

/* Whether the value is a future. If so, lends its ticket, or null if it has its outcome; or raises `closed`. */
bool future_object_test(lua_State *L, int index, ticket **held);
