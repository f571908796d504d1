/* Tickets as Lua objects: those of `map` and `imap`, which have many jobs, and futures, which have one. */
#include <math.h>

#include "core/os/clock.h"
#include "lua/decode/decode.h"
#include "lua/message/message_object.h"
#include "lua/message/message_string.h"
#include "lua/pool/pool_objects.h"
#include "lua/pool/pool_packer.h"

typedef struct ticket_object {
    ticket *ticket;
    codec_state *codec;
    bool has_routine, is_listed, takes_only_data;
    unsigned readers; /* calls that use the ticket, which finalizers can nest; one that raised still counts */
    bool has_outcome; /* a future's, in its environment */
} ticket_object;

static scheduler *scheduler_of(const ticket_object *object)
{
    return object->ticket ? ticket_scheduler(object->ticket) : NULL;
}

static ticket *ticket_of(lua_State *L, const ticket_object *object)
{
    check_usable(L, scheduler_of(object));
    return object->ticket;
}

static ticket *check_ticket(lua_State *L, int index)
{
    return ticket_of(L, check_object(L, index, TICKETS));
}

/* Does what holders_add and holders_remove do, at half their cost. */
static void set_listed(lua_State *L, ticket_object *object, int index, bool is_listed)
{
    if (object->is_listed == is_listed) return;
    lua_pushvalue(L, index);
    is_listed ? lua_pushboolean(L, true) : lua_pushnil(L);
    lua_rawset(L, HOLDERS);
    object->is_listed = is_listed;
}

static ticket_object *push_ticket(lua_State *L, const pool *self, int worker_number, holdall_message *routine)
{
    ticket_object *object = lua_newuserdata(L, sizeof *object);
    *object =
        (ticket_object){.codec = self->codec, .has_routine = routine != NULL, .takes_only_data = self->takes_only_data};
    set_class(L, TICKETS);
    set_listed(L, object, -1, true);
    CALL_OR_RAISE(L, ticket_new, self->scheduler, worker_number, routine, &object->ticket);
    return object;
}

static void wait_for_room(lua_State *L, scheduler *jobs)
{
    while (!scheduler_wait_for_room(jobs, SECONDS_BETWEEN_HOOKS))
        pause_wait(L, jobs);
    weigh_outcomes(L, jobs);
}

/* Empties the message object at `request`. */
static void submit_request(lua_State *L, ticket *held, int request, double label)
{
    holdall_error error;
    holdall_status status = ticket_submit(held, message_object_check(L, request), label, &error);
    message_object_release(L, request);
    if (status != HOLDALL_OK) raise_error(L, &error);
}

/* ticket.new(pool, routine) empties the message object `routine`. */
static int new_ticket(lua_State *L)
{
    push_ticket(L, check_pool(L), 0, message_object_check(L, 2));
    message_object_release(L, 2);
    return 1;
}

/* ticket.submit(ticket, request [, label]) waits for room in the backlog. */
static int submit(lua_State *L)
{
    ticket *held = check_ticket(L, 1);
    double label = luaL_optnumber(L, 3, 0);
    wait_for_room(L, ticket_scheduler(held));
    submit_request(L, held, 2, label);
    return 0;
}

/* For as many seconds as the second argument says. */
static bool wait_until_settled(lua_State *L, ticket *held)
{
    double seconds = luaL_optnumber(L, 2, INFINITY), deadline = isinf(seconds) ? seconds : clock_now() + seconds;
    while (!ticket_wait(held, fmin(seconds, SECONDS_BETWEEN_HOOKS))) {
        pause_wait(L, ticket_scheduler(held));
        seconds = deadline - clock_now();
        if (!(seconds > 0)) return false;
    }
    return true;
}

/* ticket.wait(ticket [, seconds]) says whether `receive` or `outcome` would now return at once. */
static int wait_for_job(lua_State *L)
{
    ticket_object *object = check_object(L, 1, TICKETS);
    object->readers++;
    lua_pushboolean(L, object->has_outcome || wait_until_settled(L, ticket_of(L, object)));
    object->readers--;
    return 1;
}

/* The outcome of a job that the worker did not answer: false, and the error. */
static COLD void push_failure(lua_State *L, const holdall_error *fault)
{
    holdall_error error; /* a copy, as a finalizer may pop the job */
    if (fault)
        error = *fault;
    else
        error_set(&error, HOLDALL_NO_MEMORY, "not enough memory in the worker");
    lua_createtable(L, 2, 0);
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, 1);
    lua_pushstring(L, error.message);
    lua_rawseti(L, -2, 2);
}

/* Pushes the decoded outcome of the job that ends first, and returns its label. Otherwise it pushes false if the time
 * is up, or nil if that job was cancelled, or none is left. When it raises, the job stays, and will raise again. */
static double push_outcome(lua_State *L, const ticket_object *object)
{
    ticket *held = ticket_of(L, object);
    bool is_settled = wait_until_settled(L, held);
    const job *ended = is_settled ? ticket_peek(held) : NULL;
    if (!ended || ended->state == JOB_CANCELLED) {
        is_settled ? lua_pushnil(L) : lua_pushboolean(L, false);
        return 0;
    }
    double label = ended->label;
    if (!ended->outcome)
        push_failure(L, ended->fault);
    else if (object->takes_only_data)
        decode_message(L, object->codec, ended->outcome, &DECODE_DEFAULTS);
    else
        pool_packer_push_list(L, object->codec, ended->outcome, false);
    if (!lua_istable(L, -1)) raise_status(L, HOLDALL_CORRUPT, "what came back for the job is not from a worker");
    ticket_pop(held);
    return label;
}

/* ticket.receive(ticket [, seconds]) returns an outcome and its label. */
static int receive(lua_State *L)
{
    lua_pushnumber(L, push_outcome(L, check_object(L, 1, TICKETS)));
    return 2;
}

static int pending(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)ticket_pending(check_ticket(L, 1)));
    return 1;
}

/* ticket.cancel(ticket, stops) */
static int cancel(lua_State *L)
{
    const ticket_object *object = check_object(L, 1, TICKETS);
    lua_pushboolean(L, !object->has_outcome && ticket_cancel(ticket_of(L, object), lua_toboolean(L, 2)));
    return 1;
}

/* A future's job runs whether or not anyone waits for it. Those of a `map` are of no use without it. */
static void close_object(lua_State *L, ticket_object *object)
{
    set_listed(L, object, 1, false);
    if (!is_usable(scheduler_of(object))) return;
    if (object->has_routine) ticket_cancel(object->ticket, false);
    ticket_close(object->ticket);
}

static int close_ticket(lua_State *L)
{
    close_object(L, check_object(L, 1, TICKETS));
    return 0;
}

static void release_object(lua_State *L, ticket_object *object)
{
    close_object(L, object);
    if (is_usable(scheduler_of(object))) ticket_release(object->ticket);
    object->ticket = NULL;
}

int pool_ticket_collect(lua_State *L)
{
    release_object(L, check_object(L, 1, TICKETS));
    return 0;
}

/* Tickets that stand in for those of a pool on another machine. Their messages are strings, which they never decode. */

static int series(lua_State *L)
{
    lua_pushnumber(L, ticket_series(check_ticket(L, 1)));
    return 1;
}

static holdall_message *push_message_of(lua_State *L, int string)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, string, &size);
    holdall_message **slot = message_object_push_brief(L);
    CALL_OR_RAISE(L, message_string_read, bytes, size, slot);
    return *slot;
}

/* ticket.new_proxy(pool, series [, routine]) is for worker 1, so the first of a pool is its setup. */
static int new_proxy(lua_State *L)
{
    const pool *self = check_pool(L);
    double own_series = luaL_checknumber(L, 2);
    holdall_message *routine = lua_isnoneornil(L, 3) ? NULL : push_message_of(L, 3);
    ticket_set_series(push_ticket(L, self, 1, routine)->ticket, own_series);
    if (routine) message_object_release(L, -2);
    return 1;
}

/* ticket.submit_string(ticket, request, label) */
static int submit_string(lua_State *L)
{
    ticket *held = check_ticket(L, 1);
    double label = luaL_checknumber(L, 3);
    push_message_of(L, 2);
    submit_request(L, held, lua_gettop(L), label);
    return 0;
}

/* ticket.receive_string(ticket, compact) takes the job that has ended. It returns the outcome as a string, or else as
 * `receive` would; and whether the worker is prepared. If it raises, the job stays until the ticket is closed. */
static int receive_string(lua_State *L)
{
    ticket *held = check_ticket(L, 1);
    const job *ended = ticket_peek(held);
    luaL_argcheck(L, ended, 1, "no job has ended");
    if (ended->state == JOB_CANCELLED)
        lua_pushnil(L);
    else if (ended->outcome)
        message_string_push(L, ended->outcome, lua_toboolean(L, 2));
    else
        push_failure(L, ended->fault);
    lua_pushboolean(L, ended->state == JOB_DONE && ended->is_prepared);
    ticket_pop(held);
    return 2;
}

/* Futures */

/* ticket.new_future(pool, worker, names, ...) submits the list as a job, for any worker if that is 0, with the `pack`
 * that is the first item of the pool's environment. That is the future's environment too, which keeps the workers
 * alive. */
static int new_future(lua_State *L)
{
    const pool *self = check_pool(L);
    holdall_error error;
    if (scheduler_check_open(self->scheduler, &error) != HOLDALL_OK) raise_error(L, &error);
    int count = lua_gettop(L) - 3, future = count + 4, pack = future + 1, worker_number = (int)lua_tointeger(L, 2);
    luaL_argcheck(L, worker_number >= 0 && worker_number <= self->capacity, 2, "no such worker");
    ticket *held = push_ticket(L, self, worker_number, NULL)->ticket;
    lua_getfenv(L, 1);
    lua_rawgeti(L, -1, 1);
    lua_insert(L, pack);
    lua_setfenv(L, future);
    if (scheduler_may_be_full(self->scheduler)) {
        holdall_message **slot = message_object_push_brief(L); /* as the wait may raise */
        *slot = pool_packer_pack(L, pack, 3, count);
        wait_for_room(L, self->scheduler);
        submit_request(L, held, pack + 1, worker_number);
    } else {
        weigh_outcomes(L, self->scheduler);
        holdall_message *request = pool_packer_pack(L, pack, 3, count);
        holdall_status status = ticket_submit(held, request, worker_number, &error);
        holdall_message_release(request);
        if (status != HOLDALL_OK) raise_error(L, &error);
    }
    lua_settop(L, future);
    return 1;
}

/* ticket.outcome(future [, seconds]) is like `receive`, but keeps the outcome as the environment, for later calls,
 * and lets the ticket go. */
static int outcome(lua_State *L)
{
    ticket_object *object = check_object(L, 1, TICKETS);
    if (!object->has_outcome) {
        object->readers++;
        push_outcome(L, object);
        object->readers--;
        if (lua_istable(L, -1) && !object->has_outcome) {
            lua_setfenv(L, 1);
            object->has_outcome = true;
        }
        if (!object->has_outcome) return 1;
        if (object->readers == 0) release_object(L, object);
    }
    lua_getfenv(L, 1);
    return 1;
}

bool future_object_test(lua_State *L, int index, ticket **held)
{
    const ticket_object *object = luaL_testudata(L, index, TICKET_METATABLE);
    *held = object && !object->has_outcome ? ticket_of(L, object) : NULL;
    return object != NULL;
}

holdall_message *future_object_result(lua_State *L, int index)
{
    const ticket_object *object = luaL_testudata(L, index, TICKET_METATABLE);
    const job *ended = object && is_usable(scheduler_of(object)) ? ticket_peek(object->ticket) : NULL;
    return ended ? ended->outcome : NULL;
}

const luaL_Reg pool_ticket_functions[] = {
    {"new", new_ticket},
    {"submit", submit},
    {"wait", wait_for_job},
    {"receive", receive},
    {"cancel", cancel},
    {"close", close_ticket},
    {"new_future", new_future},
    {"outcome", outcome},
    {"pending", pending},
    {"series", series},
    {"new_proxy", new_proxy},
    {"submit_string", submit_string},
    {"receive_string", receive_string},
    {NULL, NULL},
};
