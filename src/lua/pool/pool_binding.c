/* The owner's side of a pool, for lua/holdall/pool.lua: pools, and the module's part that has them and tickets. */
#include "lua/bindings.h"
#include "lua/message/message_object.h"
#include "lua/pool/pool_objects.h"
#include "lua/pool/pool_packer.h"
#include "lua/pool/pool_worker.h"
#include "lua/state/holders.h"

enum {
    DEFAULT_BACKLOG_JOBS = 4096,
    DEFAULT_BACKLOG_BYTES = 64 << 20,
    LIGHT_JOBS_PER_WORKER = 2,
    BYTES_PER_WORKER = 1 << 20 /* roughly, for the collector */
};

static const double SECONDS_FOR_ABANDONED_JOBS = 0.5;

/* Pools */

/* pool.start_worker(pool, ticket, request, path, cpath) starts a worker, whose first job is labelled with its number.
 */
static int start_worker(lua_State *L)
{
    pool *self = check_pool(L);
    luaL_argcheck(L, self->thread_count < self->capacity, 1, "the pool is complete");
    worker_settings settings = {luaL_checkstring(L, 4), luaL_checkstring(L, 5), self->copies_storages};
    job *setup = pool_ticket_start(L, 2, 3, self->thread_count + 1);
    CALL_OR_RAISE(L, pool_worker_start, setup, &settings, &self->threads[self->thread_count]);
    self->thread_count++;
    return 0;
}

/* pool.post(pool, message) does nothing for a pool that is gone. */
static int post_notice(lua_State *L)
{
    const pool *self = check_object(L, 1, POOLS);
    if (is_usable(self->queue)) queue_post_notice(self->queue, message_object_check(L, 2));
    return 0;
}

static int descriptor(lua_State *L)
{
    int number;
    CALL_OR_RAISE(L, queue_descriptor, check_pool(L)->queue, &number);
    lua_pushinteger(L, number);
    return 1;
}

static int poll_ended(lua_State *L)
{
    queue *jobs = check_pool(L)->queue;
    weigh_outcomes(L, jobs);
    lua_pushnumber(L, (double)queue_poll(jobs));
    return 1;
}

static void end_threads(pool *self, bool are_idle)
{
    while (self->thread_count > 0)
        thread_release(self->threads[--self->thread_count], are_idle);
}

static int close_pool(lua_State *L)
{
    pool *self = check_object(L, 1, POOLS);
    if (!is_usable(self->queue)) return 0;
    queue_close(self->queue);
    while (!queue_wait_until_idle(self->queue, SECONDS_BETWEEN_HOOKS))
        pause_wait(L, self->queue);
    end_threads(self, true);
    return 0;
}

/* A job that never ends must not hang the collector or the end of the script, so its worker is left to itself. */
static int collect_pool(lua_State *L)
{
    pool *self = check_object(L, 1, POOLS);
    if (!is_usable(self->queue)) return 0;
    queue_close(self->queue);
    end_threads(self, queue_wait_until_idle(self->queue, SECONDS_FOR_ABANDONED_JOBS));
    queue_release(self->queue);
    self->queue = NULL;
    return 0;
}

static queue_limits check_limits(lua_State *L, int index, int workers)
{
    if (lua_isnoneornil(L, index))
        return (queue_limits){DEFAULT_BACKLOG_JOBS, (size_t)workers * LIGHT_JOBS_PER_WORKER, DEFAULT_BACKLOG_BYTES};
    double jobs = luaL_checknumber(L, index);
    return (queue_limits){.jobs = jobs >= 0 && jobs < (double)SIZE_MAX ? (size_t)jobs : SIZE_MAX, .bytes = SIZE_MAX};
}

/* pool.new(workers, copies_storages [, backlog]) has no thread yet. */
static int new_pool(lua_State *L)
{
    int workers = luaL_checkint(L, 1);
    luaL_argcheck(L, workers > 0, 1, "a pool needs a worker");
    bool copies_storages = lua_toboolean(L, 2);
    queue_limits limits = check_limits(L, 3, workers);
    pressure_add(L, (size_t)workers * BYTES_PER_WORKER);
    codec_state *codec = codec_state_get(L);
    pool *self = lua_newuserdata(L, sizeof *self + (size_t)workers * sizeof(thread_id));
    *self = (pool){.codec = codec, .copies_storages = copies_storages, .capacity = workers};
    set_class(L, POOLS);
    CALL_OR_RAISE(L, queue_new, &limits, &self->queue);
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
    static const luaL_Reg of_pools[] = {{"new", new_pool},     {"start_worker", start_worker}, {"fd", descriptor},
                                        {"post", post_notice}, {"poll", poll_ended},           {"close", close_pool},
                                        {NULL, NULL}};
    add_class(L, "pool", of_pools, POOL_METATABLE, collect_pool);
    add_class(L, "ticket", pool_ticket_functions, TICKET_METATABLE, pool_ticket_collect);
    lua_pushcfunction(L, pool_packer_new);
    lua_setfield(L, -2, "packer");
}
