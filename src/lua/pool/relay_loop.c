#include "lua/pool/relay_loop.h"

#include <lauxlib.h>
#include <stdio.h>

#include "core/os/clock.h"
#include "core/os/socket.h"
#include "core/pool/relay.h"
#include "lua/message/message_string.h"
#include "lua/pool/job_loop.h"
#include "lua/pool/pool_packer.h"
#include "lua/raise.h"

typedef struct relay_loop {
    relay *relay;
    const worker_settings *settings;
    holdall_error ending; /* for the jobs that are left */
} relay_loop;

/* The functions of holdall.Slots, which relay.lua declares. Each has the relay as its upvalue. */

static relay *relay_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int check_slot(lua_State *L, bool has_job)
{
    int slot = luaL_checkint(L, 1);
    luaL_argcheck(L, slot >= 1 && slot <= RELAY_SLOTS && (relay_job(relay_of(L), slot) != NULL) == has_job, 1,
                  "the wrong slot");
    return slot;
}

static int wait_for_change(lua_State *L)
{
    int descriptors[SOCKET_MOST_AWAITED] = {luaL_checkint(L, 2), luaL_checkint(L, 3)};
    CALL_OR_RAISE(L, relay_descriptor, relay_of(L), &descriptors[2]);
    unsigned ready = socket_wait_any(descriptors, clock_now() + luaL_checknumber(L, 1));
    lua_pushboolean(L, relay_poll(relay_of(L)));
    lua_pushboolean(L, (ready & 1U) != 0);
    return 2;
}

static int take(lua_State *L)
{
    static const char *const kinds[] = {[JOB_SETUP] = "setup", [JOB_CALL] = "call", [JOB_APPLY] = "apply"};
    const job *taken = relay_take(relay_of(L), check_slot(L, false));
    if (!taken) return 0;
    lua_pushstring(L, kinds[taken->kind]);
    lua_pushnumber(L, taken->series);
    lua_pushnumber(L, taken->label);
    return 3;
}

/* The packer has made compact copies already, where it was to. */
static int read_message(lua_State *L)
{
    const job *held = relay_job(relay_of(L), check_slot(L, true));
    message_string_push(L, lua_toboolean(L, 2) && held->routine ? held->routine : held->request, false);
    return 1;
}

static int wish(lua_State *L)
{
    static const char *const wishes[] = {[WISH_OUTCOME] = "outcome", [WISH_CANCEL] = "cancel", [WISH_STOP] = "stop"};
    lua_pushstring(L, wishes[relay_wish_for(relay_of(L), check_slot(L, true))]);
    return 1;
}

static int finish(lua_State *L)
{
    int slot = check_slot(L, true);
    job *ended = relay_job(relay_of(L), slot);
    size_t size;
    const char *outcome = luaL_optlstring(L, 2, NULL, &size);
    holdall_error error;
    if (outcome && message_string_read(outcome, size, &ended->outcome, &error) != HOLDALL_OK)
        job_set_fault(ended, &error);
    relay_finish(relay_of(L), slot, !outcome);
    return 0;
}

static int drop_routine(lua_State *L)
{
    double series;
    if (!relay_drop_routine(relay_of(L), &series)) return 0;
    lua_pushnumber(L, series);
    return 1;
}

static int new_notice(lua_State *L)
{
    const holdall_message *notice = relay_new_notice(relay_of(L));
    if (notice) message_string_push(L, notice, true);
    return notice != NULL;
}

/* The state */

static int serve(lua_State *L)
{
    static const luaL_Reg functions[] = {{"wait", wait_for_change},  {"take", take},
                                         {"read", read_message},     {"wish", wish},
                                         {"finish", finish},         {"drop_routine", drop_routine},
                                         {"new_notice", new_notice}, {NULL, NULL}};
    relay_loop *self = lua_touserdata(L, 1);
    job_loop_open_libraries(L, self->settings->path, self->settings->cpath, self->settings->prelude);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "holdall.pool.redis.relay");
    lua_call(L, 1, 1);
    lua_newtable(L);
    lua_pushlightuserdata(L, self->relay);
    luaL_setfuncs(L, functions, 1);
    pool_packer_push_list(L, codec_state_get(L), self->settings->queue, false);
    lua_call(L, 2, 1);
    self->ending.status = HOLDALL_IO;
    (void)snprintf(self->ending.message, sizeof self->ending.message, "%s", luaL_optstring(L, -1, ""));
    return 0;
}

void relay_loop_run(scheduler *pool, const worker_settings *settings)
{
    relay_loop self = {.relay = relay_new(pool), .settings = settings};
    lua_State *L = self.relay ? luaL_newstate() : NULL;
    int status = L ? lua_cpcall(L, serve, &self) : LUA_ERRMEM;
    if (status != 0) job_loop_explain(L, status, &self.ending);
    if (L) lua_close(L);
    if (self.relay)
        relay_end(self.relay, &self.ending);
    else
        job_source_refuse(worker_source(worker_of(pool, 1)), &self.ending);
}
