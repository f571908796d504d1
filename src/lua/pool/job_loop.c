#include "lua/pool/job_loop.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <math.h>

#include "core/error.h"
#include "core/message/copy_plan.h"
#include "core/message/message.h"
#include "core/os/clock.h"
#include "holdall_lua.h"
#include "lua/message/message_object.h"
#include "lua/pool/pool_packer.h"
#include "lua/pool/stopping.h"
#include "lua/raise.h"
#include "lua/tensor/loans.h"
#include "lua/tensor/tensor_object.h"

enum {
    REST_PER_COLLECTION = 32 /* times its duration: what bounds the share of time that full collections take */
};

static const double IDLE_SECONDS_BEFORE_COLLECTION = 0.01;
static const double IDLE_SECONDS_BEFORE_FLUSH = 1;

/* The stack of `serve`, and the upvalues of `run`. `serve` makes all of it first, and allocates nothing later. */
enum {
    WORKER = 1, /* light userdata */
    ROUTINES,   /* from a series to its decoded routine */
    START,      /* these five are the functions of holdall.pool.worker; the first three in the order of job_kind */
    CALL,
    APPLY,
    FAIL,
    RECOVER,
    RUN,
    COLLECT
};

typedef struct job_loop {
    job_source *source;
    stopper *stopper; /* on a thread */
    const char *path, *cpath, *prelude;
    codec_state *codec;
    job *job; /* the one that runs */
    bool copies_routines;
    bool has_garbage;
    bool traces_may_hold_storages;
    double next_collection; /* at the earliest */
} job_loop;

/* What only the collector can let go. */
static bool holds_objects(const holdall_message *message)
{
    return message && message_contents(message)->tensor_count + message_contents(message)->channel_count > 0;
}

/* Routines */

static void push_own_copy(lua_State *L, codec_state *codec, holdall_message *message)
{
    holdall_message **copy = message_object_push(L);
    CALL_OR_RAISE(L, message_copy, message, false, copy);
    pool_packer_push_list(L, codec, *copy, true);
    lua_remove(L, -2);
}

/* Decodes the job's routine, unless an earlier job of its series did. */
static void push_routine(lua_State *L, const job_loop *self)
{
    job *current = self->job;
    lua_pushnumber(L, current->series);
    lua_rawget(L, lua_upvalueindex(ROUTINES));
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        if (!current->routine) raise_no_memory(L);
        if (self->copies_routines)
            push_own_copy(L, self->codec, current->routine);
        else
            pool_packer_push_list(L, self->codec, current->routine, true);
        lua_pushnumber(L, current->series);
        lua_pushvalue(L, -2);
        lua_rawset(L, lua_upvalueindex(ROUTINES));
    }
    current->is_prepared = true;
}

/* The key is there, so this allocates nothing. */
static void drop_routine(lua_State *L, job_loop *self, double series)
{
    lua_pushnumber(L, series);
    lua_rawget(L, ROUTINES);
    bool is_kept = !lua_isnil(L, -1);
    lua_pop(L, 1);
    if (!is_kept) return;
    lua_pushnumber(L, series);
    lua_pushnil(L);
    lua_rawset(L, ROUTINES);
    self->has_garbage = true;
}

/* Garbage. A finished job's storages are held by objects that nothing would collect in a worker that has gone idle. */

static int collect_all(lua_State *L)
{
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_gc(L, LUA_GCCOLLECT, 0); /* for what weak tables held, such as the tensor behind a pointer from data() */
    return 0;
}

static void collect(lua_State *L, job_loop *self)
{
    double start = clock_now();
    lua_pushvalue(L, COLLECT);
    self->has_garbage = lua_pcall(L, 0, 0, 0) != 0; /* a finalizer's error ends the cycle early */
    lua_settop(L, COLLECT);
    double end = clock_now();
    self->next_collection = end + (end - start) * REST_PER_COLLECTION;
}

static double idle_deadline(const job_loop *self)
{
    if (!self->has_garbage && !self->traces_may_hold_storages) return INFINITY;
    double patience = self->has_garbage ? IDLE_SECONDS_BEFORE_COLLECTION : IDLE_SECONDS_BEFORE_FLUSH;
    return fmax(self->next_collection, clock_now() + patience);
}

/* A trace keeps the closures that it was specialised to, and so their upvalues. Compiling again takes time, so the
 * traces go last, after a longer rest. */
static void tidy_up(lua_State *L, job_loop *self)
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
    job_loop *self = lua_touserdata(L, lua_upvalueindex(WORKER));
    job *current = self->job;
    if (lua_gettop(L) > 0) {
        lua_pushvalue(L, lua_upvalueindex(FAIL));
        lua_insert(L, 1);
    } else {
        lua_pushvalue(L, lua_upvalueindex(START + (int)current->kind));
        pool_packer_push_list(L, self->codec, current->request, true);
        lua_pushnumber(L, current->series);
        lua_pushboolean(L, current->has_tensors);
        if (current->kind != JOB_CALL) lua_pushnumber(L, current->label);
        if (current->kind == JOB_APPLY) push_routine(L, self);
    }
    lua_call(L, lua_gettop(L) - 1, 2);
    current->outcome = holdall_message_retain(message_object_check(L, 1));
    message_object_release(L, 1);
    if (current->kind == JOB_SETUP) current->is_prepared = lua_toboolean(L, 2);
    return 0;
}

static void serve_job(lua_State *L, job_loop *self)
{
    job *current = self->job;
    lua_pushvalue(L, RUN);
    if (lua_pcall(L, 0, 0, 0) != 0) {
        lua_pushvalue(L, RUN);
        lua_insert(L, -2);
        lua_pcall(L, 1, 0, 0);
        lua_settop(L, COLLECT);
    }
    if (stopping_is_due()) {
        lua_pushvalue(L, RECOVER);
        lua_pcall(L, 0, 0, 0);
        lua_settop(L, COLLECT);
    }
    self->has_garbage = true;
    /* Where it can be afforded, storages are let go before the owner hears that the job has ended. */
    bool held_objects = holds_objects(current->request) || holds_objects(current->outcome);
    if (held_objects || holds_objects(current->routine)) self->traces_may_hold_storages = true;
    if (!current->outcome || (held_objects && clock_now() >= self->next_collection)) collect(L, self);
    self->source->finish(self->source, current);
}

static void serve_source(lua_State *L, job_loop *self)
{
    for (double series;;) {
        switch (self->source->take(self->source, idle_deadline(self), &self->job, &series)) {
        case EVENT_JOB: serve_job(L, self); break;
        case EVENT_ROUTINE_DROPPED: drop_routine(L, self, series); break;
        case EVENT_DEADLINE: tidy_up(L, self); break;
        case EVENT_CLOSED: return;
        }
    }
}

/* The state */

/* A program inherits the signals that its thread blocks, and a shell that cannot get SIGCHLD hangs. */
static int start_program(lua_State *L)
{
    luaL_optstring(L, 1, NULL);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    signal_mask before;
    signals_use_program_mask(&before);
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    signals_restore(&before);
    if (status != 0) raise_top(L);
    return lua_gettop(L);
}

static void unblock_signals_for(lua_State *L, const char *library, const char *name)
{
    lua_getglobal(L, library);
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, start_program, 1);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

/* The C half is preloaded because it may be part of the host program, where no search path leads. */
void job_loop_open_libraries(lua_State *L, const char *path, const char *cpath, const char *prelude)
{
    luaL_openlibs(L);
    lua_getglobal(L, "package");
    lua_pushstring(L, path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, cpath);
    lua_setfield(L, -2, "cpath");
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_holdall_core);
    lua_setfield(L, -2, "holdall.core");
    lua_pop(L, 2);
    if (prelude && luaL_dostring(L, prelude)) raise_top(L);
}

/* notice() -> the list that the owner posted last, or nothing */
static int read_notice(lua_State *L)
{
    const job_loop *self = lua_touserdata(L, lua_upvalueindex(1));
    holdall_message **notice = message_object_push_brief(L);
    *notice = self->source->read_notice(self->source);
    if (!*notice) return 0;
    pool_packer_push_list(L, codec_state_get(L), *notice, false);
    message_object_release(L, -2);
    return 1;
}

static void push_job_functions(lua_State *L)
{
    static const char *const names[] = {"start", "call", "apply", "fail", "recover"};
    lua_getglobal(L, "require");
    lua_pushliteral(L, "holdall.pool.worker");
    lua_call(L, 1, 1);
    int module = lua_gettop(L);
    lua_getfield(L, module, "open");
    lua_pushvalue(L, WORKER);
    lua_pushcclosure(L, read_notice, 1);
    lua_call(L, 1, 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        lua_getfield(L, module, names[i]);
    lua_remove(L, module);
}

static int serve(lua_State *L)
{
    job_loop *self = lua_touserdata(L, WORKER);
    job_loop_open_libraries(L, self->path, self->cpath, self->prelude);
    if (self->stopper) {
        unblock_signals_for(L, "os", "execute");
        unblock_signals_for(L, "io", "popen");
    }
    lua_newtable(L);
    push_job_functions(L);
    self->codec = codec_state_get(L);
    for (int index = WORKER; index < RUN; index++)
        lua_pushvalue(L, index);
    lua_pushcclosure(L, run, RUN - WORKER);
    lua_pushcfunction(L, collect_all);
    if (self->stopper) stopping_attach(self->stopper, L, self->codec->tuned, CALL);
    serve_source(L, self);
    return 0;
}

void job_loop_explain(lua_State *L, int status, holdall_error *error)
{
    if (status == LUA_ERRRUN)
        error_set(error, HOLDALL_MISSING,
                  "a worker cannot load holdall through package.path, which must lead to its Lua files: %s",
                  lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "its error is not a string");
    else
        error_no_memory(error);
}

static int release_foreign(lua_State *L)
{
    tensor_object_release_foreign(L);
    return collect_all(L);
}

/* A result may lie in this state's memory, and then keeps it open. The state's own tensors must not. */
static void close_state(lua_State *L)
{
    if (loans_are_open(L)) lua_cpcall(L, release_foreign, NULL);
    loans_close_state(L);
}

void job_loop_run(job_source *source, worker *record, const char *path, const char *cpath, const char *prelude,
                  bool copies_routines)
{
    job_loop self = {
        .source = source, .path = path, .cpath = cpath, .prelude = prelude, .copies_routines = copies_routines};
    stopper own_stopper;
    lua_State *L = luaL_newstate();
    if (L && record && stopping_begin(&own_stopper, record)) self.stopper = &own_stopper;
    int status = L && (self.stopper || !record) ? lua_cpcall(L, serve, &self) : LUA_ERRMEM;
    if (self.stopper) stopping_end(self.stopper);
    if (status != 0) {
        holdall_error error;
        job_loop_explain(L, status, &error);
        job_source_refuse(source, &error);
    }
    if (L) close_state(L);
}
