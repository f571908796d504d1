/* The owner's side of a pool, for lua/holdall/pool.lua: pools, and the module's part that has them and tickets. */
#include <float.h>

#include "core/checksum.h"
#include "core/os/clock.h"
#include "core/os/process.h"
#include "core/pool/relay.h"
#include "core/remote/owner_line.h"
#include "lua/bindings.h"
#include "lua/message/message_object.h"
#include "lua/pool/job_loop.h"
#include "lua/pool/pool_objects.h"
#include "lua/pool/pool_packer.h"
#include "lua/pool/stopping.h"
#include "lua/pool/transports.h"
#include "lua/state/holders.h"

enum {
    DEFAULT_BACKLOG_JOBS = 4096,
    DEFAULT_BACKLOG_BYTES = 64 << 20,
    LIGHT_JOBS_PER_WORKER = 2,
    BYTES_PER_WORKER = 1 << 20 /* roughly, for the collector */
};

static const double SECONDS_FOR_ABANDONED_JOBS = 0.5;

/* Pools */

/* pool.start_worker(pool, path, cpath [, script [, prelude [, queue]]]) starts the next worker: a thread, a process
 * that runs the script, or the relay to the queue that a message describes. */
static int start_worker(lua_State *L)
{
    pool *self = check_pool(L);
    luaL_argcheck(L, self->thread_count < self->capacity, 1, "the pool is complete");
    worker_settings settings = {luaL_checkstring(L, 2),
                                luaL_checkstring(L, 3),
                                luaL_optstring(L, 4, NULL),
                                luaL_optstring(L, 5, NULL),
                                message_object_test(L, 6),
                                self->copies_storages,
                                self->compact};
    worker *record = worker_of(self->scheduler, self->thread_count + 1);
    CALL_OR_RAISE(L, transport_start, record, &settings, &self->threads[self->thread_count]);
    self->thread_count++;
    return 0;
}

/* pool.serve_owner(path, cpath, compact) is what such a script calls. */
static int serve_owner(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1), *cpath = luaL_checkstring(L, 2);
    job_source *source;
    CALL_OR_RAISE(L, owner_line_open, lua_toboolean(L, 3), &source);
    job_loop_run(source, NULL, path, cpath, NULL, false);
    return 0;
}

static int is_closed(lua_State *L)
{
    const pool *self = check_object(L, 1, POOLS);
    lua_pushboolean(L, !self->scheduler || scheduler_check_open(self->scheduler, NULL) != HOLDALL_OK);
    return 1;
}

/* pool.stop_check() -> the address of stopping_is_due, for the FFI */
static int stop_check(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)(uintptr_t)stopping_is_due);
    return 1;
}

/* pool.random_seed(seed, series, item) -> a whole number that these fix; without them, an unpredictable one */
static int random_seed(lua_State *L)
{
    double facts[] = {luaL_optnumber(L, 1, clock_now()), luaL_optnumber(L, 2, 0), luaL_optnumber(L, 3, 0)};
    if (lua_isnoneornil(L, 1)) process_random_bytes(&facts[1], 2 * sizeof *facts);
    lua_pushnumber(L, (lua_Number)(checksum_of((const uint8_t *)facts, sizeof facts) >> (64 - DBL_MANT_DIG)));
    return 1;
}

/* pool.post(pool, message) does nothing for a pool that is gone. */
static int post_notice(lua_State *L)
{
    const pool *self = check_object(L, 1, POOLS);
    if (is_usable(self->scheduler)) scheduler_post_notice(self->scheduler, message_object_check(L, 2));
    return 0;
}

static int descriptor(lua_State *L)
{
    int number;
    CALL_OR_RAISE(L, scheduler_descriptor, check_pool(L)->scheduler, &number);
    lua_pushinteger(L, number);
    return 1;
}

static int poll_ended(lua_State *L)
{
    scheduler *jobs = check_pool(L)->scheduler;
    weigh_outcomes(L, jobs);
    lua_pushnumber(L, (double)scheduler_poll(jobs));
    return 1;
}

static void end_threads(pool *self, bool are_idle)
{
    while (self->thread_count > 0)
        thread_release(self->threads[--self->thread_count], are_idle);
}

/* pool.has_room(pool) says whether a job could be submitted without a wait. */
static int has_room(lua_State *L)
{
    scheduler *jobs = check_pool(L)->scheduler;
    lua_pushboolean(L, scheduler_wait_for_room(jobs, 0));
    return 1;
}

/* pool.close(pool, stops_jobs [, never_waits]) returns true if it has to be called again, as jobs still run. */
static int close_pool(lua_State *L)
{
    pool *self = check_object(L, 1, POOLS);
    if (!is_usable(self->scheduler)) return 0;
    scheduler_close(self->scheduler, lua_toboolean(L, 2));
    if (lua_toboolean(L, 3) && !scheduler_wait_until_idle(self->scheduler, 0)) {
        lua_pushboolean(L, true);
        return 1;
    }
    while (!scheduler_wait_until_idle(self->scheduler, SECONDS_BETWEEN_HOOKS))
        pause_wait(L, self->scheduler);
    end_threads(self, true);
    return 0;
}

/* A job that never ends must not hang the collector or the end of the script, so its worker is left to itself. */
static int collect_pool(lua_State *L)
{
    pool *self = check_object(L, 1, POOLS);
    if (!is_usable(self->scheduler)) return 0;
    scheduler_close(self->scheduler, false);
    end_threads(self, scheduler_wait_until_idle(self->scheduler, SECONDS_FOR_ABANDONED_JOBS));
    scheduler_release(self->scheduler);
    self->scheduler = NULL;
    return 0;
}

static backlog_limits check_limits(lua_State *L, int index, int workers)
{
    if (lua_isnoneornil(L, index))
        return (backlog_limits){DEFAULT_BACKLOG_JOBS, (size_t)workers * LIGHT_JOBS_PER_WORKER, DEFAULT_BACKLOG_BYTES};
    double jobs = luaL_checknumber(L, index);
    return (backlog_limits){.jobs = jobs >= 0 && jobs < (double)SIZE_MAX ? (size_t)jobs : SIZE_MAX, .bytes = SIZE_MAX};
}

/* pool.new(workers, copies_storages, compact [, backlog [, is_relayed, takes_only_data]]) has no thread yet. */
static int new_pool(lua_State *L)
{
    int workers = luaL_checkint(L, 1);
    luaL_argcheck(L, workers > 0, 1, "a pool needs a worker");
    bool copies_storages = lua_toboolean(L, 2), compact = lua_toboolean(L, 3);
    bool is_relayed = lua_toboolean(L, 5), takes_only_data = lua_toboolean(L, 6);
    backlog_limits limits = check_limits(L, 4, workers);
    pressure_add(L, (size_t)workers * BYTES_PER_WORKER);
    codec_state *codec = codec_state_get(L);
    pool *self = lua_newuserdata(L, sizeof *self + (size_t)workers * sizeof(thread_id));
    *self = (pool){.codec = codec,
                   .copies_storages = copies_storages,
                   .compact = compact,
                   .takes_only_data = takes_only_data,
                   .capacity = workers};
    set_class(L, POOLS);
    CALL_OR_RAISE(L, scheduler_new, is_relayed ? RELAY_SLOTS : workers, &limits, &self->scheduler);
    return 1;
}

static void set_functions(lua_State *L, const luaL_Reg *functions)
{
    luaL_newmetatable(L, POOL_METATABLE);
    luaL_newmetatable(L, TICKET_METATABLE);
    holders_push(L);
    luaL_setfuncs(L, functions, 3);
}

/* Adds a table of the functions, and of the `metatable` in which Lua puts the public methods. */
static void add_class(lua_State *L, const char *name, const luaL_Reg *functions, const char *metatable,
                      lua_CFunction finalizer)
{
    lua_newtable(L);
    set_functions(L, functions);
    luaL_getmetatable(L, metatable);
    set_functions(L, (luaL_Reg[]){{"__gc", finalizer}, {NULL, NULL}});
    lua_setfield(L, -2, "metatable");
    lua_setfield(L, -2, name);
}

void pool_binding_open(lua_State *L)
{
    static const luaL_Reg of_pools[] = {
        {"new", new_pool},          {"start_worker", start_worker}, {"fd", descriptor},
        {"post", post_notice},      {"poll", poll_ended},           {"has_room", has_room},
        {"close", close_pool},      {"is_closed", is_closed},       {"serve_owner", serve_owner},
        {"stop_check", stop_check}, {"random_seed", random_seed},   {NULL, NULL}};
    add_class(L, "pool", of_pools, POOL_METATABLE, collect_pool);
    add_class(L, "ticket", pool_ticket_functions, TICKET_METATABLE, pool_ticket_collect);
    luaL_setfuncs(L, (luaL_Reg[]){{"packer", pool_packer_new}, {"wait_any", wait_any}, {NULL, NULL}}, 0);
}
