#include "lua/pool/pool_worker.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/message/copy_plan.h"
#include "core/message/message.h"
#include "core/os/clock.h"
#include "holdall_lua.h"
#include "lua/message/message_object.h"
#include "lua/pool/pool_packer.h"
#include "lua/raise.h"

enum {
    REST_PER_COLLECTION = 32 /* times its duration: what bounds the share of time that full collections take */
};

static const double IDLE_SECONDS_BEFORE_COLLECTION = 0.01;
static const double IDLE_SECONDS_BEFORE_FLUSH = 1;

/* The stack of `serve`, and the upvalues of `run`. `serve` makes all of it first, and allocates nothing later. */
enum {
    WORKER = 1, /* light userdata */
    ROUTINES,   /* from a retained ticket to its decoded routine */
    START,      /* these four are the functions of holdall.pool.worker */
    CALL,
    APPLY,
    FAIL,
    RUN,
    COLLECT
};

typedef struct worker {
    queue *queue;
    codec_state *codec;
    job *job; /* the one that runs, or null */
    bool is_set_up;
    bool copies_storages;
    bool has_garbage;
    bool traces_may_hold_storages;
    double next_collection; /* at the earliest */
    char *cpath;
    char path[];
} worker;

static bool has_tensors(const holdall_message *message)
{
    return message && message_contents(message)->tensor_count > 0;
}

/* Routines */

static void push_own_copy(lua_State *L, codec_state *codec, holdall_message *message)
{
    holdall_message **copy = message_object_push(L);
    CALL_OR_RAISE(L, message_copy, message, false, copy);
    pool_packer_push_list(L, codec, *copy, true);
    lua_remove(L, -2);
}

/* Decodes the job's routine, unless an earlier job of its ticket did. */
static void push_routine(lua_State *L, const worker *self)
{
    lua_pushlightuserdata(L, self->job->ticket);
    lua_rawget(L, lua_upvalueindex(ROUTINES));
    if (!lua_isnil(L, -1)) return;
    lua_pop(L, 1);
    if (self->copies_storages)
        push_own_copy(L, self->codec, self->job->routine);
    else
        pool_packer_push_list(L, self->codec, self->job->routine, true);
    lua_pushlightuserdata(L, self->job->ticket);
    lua_pushvalue(L, -2);
    lua_rawset(L, lua_upvalueindex(ROUTINES));
    ticket_retain(self->job->ticket);
}

static void drop_routines(lua_State *L, worker *self, bool all)
{
    for (lua_pushnil(L); lua_next(L, ROUTINES);) {
        lua_pop(L, 1);
        ticket *held = lua_touserdata(L, -1);
        if (!all && !ticket_is_closed(held)) continue;
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, ROUTINES);
        ticket_release(held);
        self->has_garbage = true;
    }
}

/* Garbage. A finished job's storages are held by objects that nothing would collect in a worker that has gone idle. */

static int collect_all(lua_State *L)
{
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_gc(L, LUA_GCCOLLECT, 0); /* for what weak tables held, such as the tensor behind a pointer from data() */
    return 0;
}

static void collect(lua_State *L, worker *self)
{
    double start = clock_now();
    lua_pushvalue(L, COLLECT);
    self->has_garbage = lua_pcall(L, 0, 0, 0) != 0; /* a finalizer's error ends the cycle early */
    lua_settop(L, COLLECT);
    double end = clock_now();
    self->next_collection = end + (end - start) * REST_PER_COLLECTION;
}

static double idle_deadline(const worker *self)
{
    if (!self->has_garbage && !self->traces_may_hold_storages) return INFINITY;
    double patience = self->has_garbage ? IDLE_SECONDS_BEFORE_COLLECTION : IDLE_SECONDS_BEFORE_FLUSH;
    return fmax(self->next_collection, clock_now() + patience);
}

/* A trace keeps the closures that it was specialised to, and so their upvalues. Compiling again takes time, so the
 * traces go last, after a longer rest. */
static void tidy_up(lua_State *L, worker *self)
{
    if (!self->has_garbage) {
        luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
        self->traces_may_hold_storages = false;
    }
    collect(L, self);
}

/* Jobs */

/* Leaves an outcome in the job. With an argument, that is the error which the first attempt raised. */
static int run(lua_State *L)
{
    worker *self = lua_touserdata(L, lua_upvalueindex(WORKER));
    job *current = self->job;
    if (lua_gettop(L) > 0) {
        lua_pushvalue(L, lua_upvalueindex(FAIL));
        lua_insert(L, 1);
    } else {
        lua_pushvalue(L, lua_upvalueindex(current->routine ? APPLY : self->is_set_up ? CALL : START));
        pool_packer_push_list(L, self->codec, current->request, true);
        lua_pushnumber(L, current->label);
        lua_pushboolean(L, has_tensors(current->request) || has_tensors(current->routine));
        if (current->routine) push_routine(L, self);
    }
    lua_call(L, lua_gettop(L) - 1, 1);
    current->outcome = holdall_message_retain(message_object_check(L, 1));
    message_object_release(L, 1);
    return 0;
}

static void finish(worker *self)
{
    queue_finish(self->queue, self->job);
    self->job = NULL;
}

static void serve_job(lua_State *L, worker *self)
{
    lua_pushvalue(L, RUN);
    if (lua_pcall(L, 0, 0, 0) != 0) {
        lua_pushvalue(L, RUN);
        lua_insert(L, -2);
        lua_pcall(L, 1, 0, 0);
        lua_settop(L, COLLECT);
    }
    self->is_set_up = self->has_garbage = true;
    /* Where it can be afforded, storages are let go before the owner hears that the job has ended. */
    bool held_storages = has_tensors(self->job->request) || has_tensors(self->job->outcome);
    if (held_storages || has_tensors(self->job->routine)) self->traces_may_hold_storages = true;
    if (held_storages && clock_now() >= self->next_collection) collect(L, self);
    finish(self);
}

static void serve_queue(lua_State *L, worker *self)
{
    for (size_t drops_seen = 0;;) {
        switch (queue_take(self->queue, &drops_seen, idle_deadline(self), &self->job)) {
        case QUEUE_JOB: serve_job(L, self); break;
        case QUEUE_ROUTINE_DROPPED: drop_routines(L, self, false); break;
        case QUEUE_DEADLINE: tidy_up(L, self); break;
        case QUEUE_CLOSED: drop_routines(L, self, true); return;
        }
    }
}

/* The state */

/* The C half is preloaded because it may be part of the host program, where no search path leads. */
static void open_libraries(lua_State *L, const worker *self)
{
    luaL_openlibs(L);
    lua_getglobal(L, "package");
    lua_pushstring(L, self->path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, self->cpath);
    lua_setfield(L, -2, "cpath");
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_holdall_core);
    lua_setfield(L, -2, "holdall.core");
    lua_pop(L, 2);
}

/* notice() -> the list that the owner posted last, or nothing */
static int read_notice(lua_State *L)
{
    const worker *self = lua_touserdata(L, lua_upvalueindex(1));
    holdall_message **notice = message_object_push_brief(L);
    *notice = queue_read_notice(self->queue);
    if (!*notice) return 0;
    pool_packer_push_list(L, codec_state_get(L), *notice, false);
    message_object_release(L, -2);
    return 1;
}

static void push_job_functions(lua_State *L)
{
    static const char *const names[] = {"start", "call", "apply", "fail"};
    lua_getglobal(L, "require");
    lua_pushliteral(L, "holdall.pool.worker");
    lua_call(L, 1, 1);
    int module = lua_gettop(L);
    lua_pushvalue(L, WORKER);
    lua_pushcclosure(L, read_notice, 1);
    lua_setfield(L, module, "notice");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        lua_getfield(L, module, names[i]);
    lua_remove(L, module);
}

static int serve(lua_State *L)
{
    worker *self = lua_touserdata(L, WORKER);
    open_libraries(L, self);
    lua_newtable(L);
    push_job_functions(L);
    self->codec = codec_state_get(L);
    for (int index = WORKER; index < RUN; index++)
        lua_pushvalue(L, index);
    lua_pushcclosure(L, run, RUN - WORKER);
    lua_pushcfunction(L, collect_all);
    serve_job(L, self);
    serve_queue(L, self);
    return 0;
}

static void note_fault(job *setup, lua_State *L)
{
    setup->fault = malloc(sizeof *setup->fault);
    error_set(setup->fault, HOLDALL_MISSING,
              "a worker cannot load holdall through package.path, which must lead to its Lua files: %s",
              lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "its error is not a string");
}

static void *live(void *context)
{
    worker *self = context;
    lua_State *L = luaL_newstate();
    if (L && lua_cpcall(L, serve, self) == LUA_ERRRUN && self->job) note_fault(self->job, L);
    if (self->job) finish(self);
    if (L) lua_close(L);
    queue_release(self->queue);
    free(self);
    return NULL;
}

holdall_status pool_worker_start(job *setup, const worker_settings *settings, thread_id *started, holdall_error *error)
{
    queue *jobs = ticket_queue(setup->ticket);
    size_t path_size = strlen(settings->path) + 1, cpath_size = strlen(settings->cpath) + 1;
    worker *self = malloc(sizeof *self + path_size + cpath_size);
    if (!self) {
        queue_finish(jobs, setup);
        return error_no_memory(error);
    }
    *self = (worker){.queue = queue_retain(jobs), .job = setup, .copies_storages = settings->copies_storages};
    memcpy(self->path, settings->path, path_size);
    self->cpath = memcpy(self->path + path_size, settings->cpath, cpath_size);

    const char *failure = thread_start(started, live, self);
    if (!failure) return HOLDALL_OK;
    finish(self);
    queue_release(jobs);
    free(self);
    return error_set(error, HOLDALL_TOO_LARGE, "cannot start another thread: %s; ask for fewer workers", failure);
}
