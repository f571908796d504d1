#include "lua/pool/waits.h"

#include <math.h>

#include "core/os/clock.h"
#include "lua/bindings.h"
#include "lua/pool/channel_binding.h"
#include "lua/pool/pool_objects.h"
#include "lua/pool/stopping.h"

enum {
    YIELDS_BEFORE_SLEEP = 8
};

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

/* Ctrl-C sets a hook, which runs only at the next call. */
void wait_pause(lua_State *L)
{
    stopping_check(L);
    lua_pushcfunction(L, do_nothing);
    lua_call(L, 0, 0);
}

double wait_check_seconds(lua_State *L, int index)
{
    if (lua_isnoneornil(L, index)) return INFINITY;
    double seconds = lua_tonumber(L, index);
    if (lua_type(L, index) != LUA_TNUMBER || !(seconds >= 0))
        raise_argument(L, index, "seconds must be a number that is not negative");
    return seconds;
}

/* A failure counts as ready, and leaves its status in `error`. */
static size_t try_each(awaited *list, size_t count, holdall_error *error)
{
    for (size_t i = 0; i < count; i++) {
        awaited *each = &list[i];
        if (each->ticket ? ticket_wait(each->ticket, 0)
                         : channel_try(each->channel, &each->call, error) != HOLDALL_OK ||
                               each->call.result != CHANNEL_WOULD_WAIT)
            return i;
    }
    return count;
}

/* Futures mostly come from one pool, which needs only one watch. */
static scheduler *pool_to_watch(const awaited *list, size_t index)
{
    scheduler *jobs = list[index].ticket ? ticket_scheduler(list[index].ticket) : NULL;
    return index > 0 && list[index - 1].ticket && ticket_scheduler(list[index - 1].ticket) == jobs ? NULL : jobs;
}

/* Nothing may raise while the watches are in their lists. */
static size_t sleep_and_try(awaited *list, size_t count, double deadline, holdall_error *error)
{
    waiter own, *sleeper = stopping_waiter();
    if (!sleeper && !waiter_init(sleeper = &own)) {
        error_no_memory(error);
        return count;
    }
    for (size_t i = 0; i < count; i++) {
        list[i].changes = (watch){.notify = waiter_wake, .context = sleeper};
        if (list[i].channel) channel_watch(list[i].channel, &list[i].changes);
        if (pool_to_watch(list, i)) scheduler_watch(pool_to_watch(list, i), &list[i].changes);
    }
    size_t first;
    while ((first = try_each(list, count, error)) == count && !stopping_is_due() && clock_now() < deadline)
        waiter_sleep(sleeper, deadline);
    for (size_t i = 0; i < count; i++) {
        if (list[i].channel) channel_unwatch(list[i].channel, &list[i].changes);
        if (pool_to_watch(list, i)) scheduler_unwatch(pool_to_watch(list, i), &list[i].changes);
    }
    if (sleeper == &own) waiter_destroy(&own);
    return first;
}

size_t wait_for_first(lua_State *L, awaited *list, size_t count, double seconds)
{
    stopping_check(L);
    holdall_error error;
    error.status = HOLDALL_OK;
    size_t first = try_each(list, count, &error);
    if (first == count && seconds > 0) {
        double deadline = clock_now() + seconds;
        /* Values come in bursts, and waking a thread costs the sender more than a value does. */
        for (int i = 0; i < YIELDS_BEFORE_SLEEP && first == count && !channel_has_host(); i++) {
            thread_yield();
            first = try_each(list, count, &error);
        }
        while (first == count && error.status == HOLDALL_OK && clock_now() < deadline) {
            for (size_t i = 0; i < count; i++)
                if (pool_to_watch(list, i)) weigh_outcomes(L, pool_to_watch(list, i));
            wait_pause(L);
            first = sleep_and_try(list, count, fmin(deadline, clock_now() + SECONDS_BETWEEN_HOOKS), &error);
        }
    }
    if (error.status != HOLDALL_OK) raise_error(L, &error);
    return first;
}

/* It has references of its own, as a finalizer may change the list, or take a future's outcome. */
typedef struct wait_list {
    size_t count;
    awaited items[];
} wait_list;

static void release_list(void *scratch)
{
    wait_list *list = scratch;
    while (list->count > 0) {
        const awaited *each = &list->items[--list->count];
        channel_release(each->channel);
        if (each->ticket && is_usable(ticket_scheduler(each->ticket))) ticket_release(each->ticket);
    }
}

int wait_any(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    double seconds = wait_check_seconds(L, 2);
    size_t length = lua_objlen(L, 1);
    luaL_argcheck(L, length > 0, 1, "the list is empty");
    wait_list *list = binding_push_scratch(L, sizeof *list + length * sizeof(awaited), release_list);
    bool has_outcome = false; /* the item after those that are listed */
    for (size_t i = 1; i <= length; i++) {
        lua_rawgeti(L, 1, (int)i);
        awaited item = {.channel = channel_binding_test(L, -1), .call.operation = CHANNEL_LOOK};
        if (!item.channel && !future_object_test(L, -1, &item.ticket))
            raise_argument(L, 1, "item %zu is a %s, and no future or channel", i, luaL_typename(L, -1));
        has_outcome |= !item.channel && !item.ticket;
        if (!has_outcome) {
            if (item.channel) channel_retain(item.channel);
            if (item.ticket) ticket_retain(item.ticket);
            list->items[list->count++] = item;
        }
        lua_pop(L, 1);
    }
    size_t first = wait_for_first(L, list->items, list->count, has_outcome ? 0 : seconds);
    release_list(list);
    if (first == length) raise_status(L, HOLDALL_TIMEOUT, "nothing in the list is ready after %g s", seconds);
    lua_pushinteger(L, (lua_Integer)first + 1);
    return 1;
}
