/* The owner's side of a pool, for lua/holdall/pool.lua: a pool is a crew, which is a queue with its threads, and a
 * future is a ticket. Lua keeps the rest of their state in their environments. */
#include "lua/threads/pool_binding.h"

#include <lauxlib.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "core/threads/clock.h"
#include "lua/audit/holders.h"
#include "lua/bindings.h"
#include "lua/codec/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"
#include "lua/threads/pool_packer.h"
#include "lua/threads/pool_worker.h"

#define CREW_METATABLE "holdall.pool"
#define TICKET_METATABLE "holdall.future"

/* The functions of both classes have the metatables as upvalues, which spares each small job five lookups by name. */
#define CREWS lua_upvalueindex(1)
#define TICKETS lua_upvalueindex(2)

enum {
    DEFAULT_BACKLOG_JOBS = 4096,
    DEFAULT_BACKLOG_BYTES = 64 << 20,
    LIGHT_JOBS_PER_WORKER = 2,
    BYTES_PER_WORKER = 1 << 20 /* roughly, for the collector */
};

static const double SECONDS_BETWEEN_HOOKS = 0.1;
static const double SECONDS_FOR_ABANDONED_JOBS = 0.5;

typedef struct crew {
    queue *queue;
    bool copies_storages;
    int thread_count, capacity;
    pthread_t threads[];
} crew;

typedef struct ticket_object {
    ticket *ticket;
    bool has_routine;
} ticket_object;

static void *check_object(lua_State *L, int index, int metatable)
{
    void *object = lua_touserdata(L, index);
    if (!object || !lua_getmetatable(L, index) || !lua_rawequal(L, -1, metatable))
        raise_argument(L, index, "%s expected", metatable == CREWS ? "pool" : "future");
    lua_pop(L, 1);
    return object;
}

static void set_class(lua_State *L, int metatable)
{
    lua_pushvalue(L, metatable);
    lua_setmetatable(L, -2);
}

static bool is_usable(const queue *jobs)
{
    return jobs && !queue_was_forked(jobs);
}

static void check_usable(lua_State *L, const queue *jobs)
{
    if (is_usable(jobs)) return;
    raise_status(L, HOLDALL_CLOSED, "the pool %s; make a new one",
                 jobs ? "belongs to the process that this one was forked from" : "was collected");
}

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

/* Outcomes that nobody reads go only when their futures are collected. */
static void weigh_outcomes(lua_State *L, queue *jobs)
{
    size_t bytes = queue_take_flood(jobs);
    if (bytes > 0) pressure_add(L, bytes);
}

/* What a long wait does now and then. Ctrl-C sets a hook, which runs only at the next call. */
static void pause_wait(lua_State *L, queue *jobs)
{
    weigh_outcomes(L, jobs);
    lua_pushcfunction(L, do_nothing);
    lua_call(L, 0, 0);
}

/* Tickets */

static queue *queue_of(const ticket_object *object)
{
    return object->ticket ? ticket_queue(object->ticket) : NULL;
}

static ticket *check_ticket(lua_State *L, int index)
{
    const ticket_object *object = check_object(L, index, TICKETS);
    check_usable(L, queue_of(object));
    return object->ticket;
}

/* Empties the message object at `request`. */
static void submit_request(lua_State *L, ticket *held, int request, double label, job **started)
{
    holdall_error error;
    holdall_status status = ticket_submit(held, message_object_check(L, request), label, started, &error);
    message_object_release(L, request);
    if (status != HOLDALL_OK) raise_error(L, &error);
}

/* ticket.submit(ticket, request [, label]) waits for room in the queue. */
static int submit(lua_State *L)
{
    ticket *held = check_ticket(L, 1);
    double label = luaL_optnumber(L, 3, 0);
    queue *jobs = ticket_queue(held);
    while (!queue_wait_for_room(jobs, SECONDS_BETWEEN_HOOKS))
        pause_wait(L, jobs);
    weigh_outcomes(L, jobs);
    submit_request(L, held, 2, label, NULL);
    return 0;
}

/* For as many seconds as the second argument says. */
static bool wait_until_settled(lua_State *L, ticket *held)
{
    double seconds = luaL_optnumber(L, 2, INFINITY), deadline = isinf(seconds) ? seconds : clock_now() + seconds;
    while (!ticket_wait(held, fmin(seconds, SECONDS_BETWEEN_HOOKS))) {
        pause_wait(L, ticket_queue(held));
        seconds = deadline - clock_now();
        if (!(seconds > 0)) return false;
    }
    return true;
}

/* ticket.wait(ticket [, seconds]) says whether `receive` would now return at once. */
static int wait_for_job(lua_State *L)
{
    lua_pushboolean(L, wait_until_settled(L, check_ticket(L, 1)));
    return 1;
}

/* ticket.receive(ticket [, seconds]) returns the decoded outcome and the label of the job that ends first; false if the
 * time is up, and nothing if no job is left. When it raises, the job stays, and will raise again. */
static int receive(lua_State *L)
{
    ticket *held = check_ticket(L, 1);
    if (!wait_until_settled(L, held)) {
        lua_pushboolean(L, false);
        return 1;
    }
    const job *ended = ticket_peek(held);
    if (!ended) return 0;
    if (ended->fault) raise_error(L, ended->fault);
    if (!ended->outcome) raise_status(L, HOLDALL_NO_MEMORY, "not enough memory in the worker");
    double label = ended->label;
    pool_packer_push_list(L, ended->outcome);
    ticket_pop(held);
    lua_pushnumber(L, label);
    return 2;
}

static int cancel(lua_State *L)
{
    lua_pushboolean(L, ticket_cancel(check_ticket(L, 1)));
    return 1;
}

/* A future's job runs whether or not anyone waits for it. Those of a `map` are of no use without it. */
static int close_ticket(lua_State *L)
{
    const ticket_object *object = check_object(L, 1, TICKETS);
    holders_remove(L, 1);
    if (!is_usable(queue_of(object))) return 0;
    if (object->has_routine) ticket_cancel(object->ticket);
    ticket_close(object->ticket);
    return 0;
}

static int collect_ticket(lua_State *L)
{
    close_ticket(L);
    ticket_object *object = lua_touserdata(L, 1);
    if (is_usable(queue_of(object))) ticket_release(object->ticket);
    object->ticket = NULL;
    return 0;
}

holdall_message *future_object_result(lua_State *L, int index)
{
    const ticket_object *object = luaL_testudata(L, index, TICKET_METATABLE);
    const job *ended = object && is_usable(queue_of(object)) ? ticket_peek(object->ticket) : NULL;
    return ended ? ended->outcome : NULL;
}

/* Crews */

static crew *check_crew(lua_State *L)
{
    crew *team = check_object(L, 1, CREWS);
    check_usable(L, team->queue);
    return team;
}

/* ticket.new(crew [, routine]) empties the message object `routine`. */
static int new_ticket(lua_State *L)
{
    const crew *team = check_crew(L);
    bool has_routine = !lua_isnoneornil(L, 2);
    holdall_message *routine = has_routine ? message_object_check(L, 2) : NULL;
    ticket_object *object = lua_newuserdata(L, sizeof *object);
    *object = (ticket_object){.has_routine = has_routine};
    set_class(L, TICKETS);
    holders_add(L);
    holdall_error error;
    if (ticket_new(team->queue, routine, &object->ticket, &error) != HOLDALL_OK) raise_error(L, &error);
    if (has_routine) message_object_release(L, 2);
    return 1;
}

/* crew.hire(crew, ticket, request, path, cpath) starts a worker, whose first job is labelled with its number. */
static int hire(lua_State *L)
{
    crew *team = check_crew(L);
    luaL_argcheck(L, team->thread_count < team->capacity, 1, "the crew is complete");
    worker_settings settings = {luaL_checkstring(L, 4), luaL_checkstring(L, 5), team->copies_storages};
    job *setup;
    submit_request(L, check_ticket(L, 2), 3, team->thread_count + 1, &setup);
    holdall_error error;
    if (pool_worker_start(setup, &settings, &team->threads[team->thread_count], &error) != HOLDALL_OK)
        raise_error(L, &error);
    team->thread_count++;
    return 0;
}

static int descriptor(lua_State *L)
{
    int number;
    holdall_error error;
    if (queue_descriptor(check_crew(L)->queue, &number, &error) != HOLDALL_OK) raise_error(L, &error);
    lua_pushinteger(L, number);
    return 1;
}

static int poll_ended(lua_State *L)
{
    queue *jobs = check_crew(L)->queue;
    weigh_outcomes(L, jobs);
    lua_pushnumber(L, (double)queue_poll(jobs));
    return 1;
}

static void dismiss(crew *team, bool are_idle)
{
    while (team->thread_count > 0) {
        pthread_t thread = team->threads[--team->thread_count];
        if (are_idle)
            pthread_join(thread, NULL);
        else
            pthread_detach(thread);
    }
}

static int close_crew(lua_State *L)
{
    crew *team = check_object(L, 1, CREWS);
    if (!is_usable(team->queue)) return 0;
    queue_close(team->queue);
    while (!queue_wait_until_idle(team->queue, SECONDS_BETWEEN_HOOKS))
        pause_wait(L, team->queue);
    dismiss(team, true);
    return 0;
}

/* A job that never ends must not hang the collector or the end of the script, so its worker is left to itself. */
static int collect_crew(lua_State *L)
{
    crew *team = check_object(L, 1, CREWS);
    if (!is_usable(team->queue)) return 0;
    queue_close(team->queue);
    dismiss(team, queue_wait_until_idle(team->queue, SECONDS_FOR_ABANDONED_JOBS));
    queue_release(team->queue);
    team->queue = NULL;
    return 0;
}

static queue_limits check_limits(lua_State *L, int index, int workers)
{
    if (lua_isnoneornil(L, index))
        return (queue_limits){DEFAULT_BACKLOG_JOBS, (size_t)workers * LIGHT_JOBS_PER_WORKER, DEFAULT_BACKLOG_BYTES};
    double jobs = luaL_checknumber(L, index);
    return (queue_limits){.jobs = jobs >= 0 && jobs < (double)SIZE_MAX ? (size_t)jobs : SIZE_MAX, .bytes = SIZE_MAX};
}

/* crew.new(workers, copies_storages [, backlog]) has no thread yet. */
static int new_crew(lua_State *L)
{
    int workers = luaL_checkint(L, 1);
    luaL_argcheck(L, workers > 0, 1, "a crew needs a worker");
    bool copies_storages = lua_toboolean(L, 2);
    queue_limits limits = check_limits(L, 3, workers);
    pressure_add(L, (size_t)workers * BYTES_PER_WORKER);
    crew *team = lua_newuserdata(L, sizeof *team + (size_t)workers * sizeof(pthread_t));
    *team = (crew){.copies_storages = copies_storages, .capacity = workers};
    set_class(L, CREWS);
    holdall_error error;
    if (queue_new(&limits, &team->queue, &error) != HOLDALL_OK) raise_error(L, &error);
    return 1;
}

/* The system */

static int now(lua_State *L)
{
    lua_pushnumber(L, clock_now());
    return 1;
}

static int processors(lua_State *L)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
    lua_pushinteger(L, count > 0 ? count : 1);
    return 1;
}

static void set_functions(lua_State *L, const luaL_Reg *functions)
{
    luaL_newmetatable(L, CREW_METATABLE);
    luaL_newmetatable(L, TICKET_METATABLE);
    luaL_setfuncs(L, functions, 2);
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
    static const luaL_Reg of_crews[] = {{"new", new_crew},    {"hire", hire},        {"fd", descriptor},
                                        {"poll", poll_ended}, {"close", close_crew}, {NULL, NULL}};
    static const luaL_Reg of_tickets[] = {{"new", new_ticket},  {"submit", submit}, {"wait", wait_for_job},
                                          {"receive", receive}, {"cancel", cancel}, {"close", close_ticket},
                                          {NULL, NULL}};
    static const luaL_Reg others[] = {
        {"packer", pool_packer_new}, {"now", now}, {"processors", processors}, {NULL, NULL}};
    add_class(L, "crew", of_crews, CREW_METATABLE, collect_crew);
    add_class(L, "ticket", of_tickets, TICKET_METATABLE, collect_ticket);
    luaL_setfuncs(L, others, 0);
}
