#include "core/remote/call_server.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/os/socket.h"

/* A channel that the worker has. */
typedef struct loan {
    channel *channel;
    size_t references; /* the times that its number was sent, less the releases */
    watch changes;
    atomic_bool is_awaited;
    int life;
} loan;

static void tell_worker(void *context)
{
    loan *lent = context;
    if (atomic_exchange(&lent->is_awaited, false)) socket_nudge(lent->life);
}

/* Under the lock. Returns the channel's place, or else an empty one, or null. */
static loan **place_for(call_server *self, const channel *sent)
{
    loan **loans = BUFFER_ITEMS(loan *, &self->loans), **empty = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(loan *, &self->loans); i++) {
        if (loans[i] && channel_identity(loans[i]->channel) == channel_identity(sent)) return &loans[i];
        if (!loans[i]) empty = &loans[i];
    }
    if (!empty && (empty = (loan **)buffer_extend(&self->loans, sizeof(loan *)))) *empty = NULL;
    return empty;
}

static holdall_status lend(void *context, channel *sent, uint64_t *number, holdall_error *error)
{
    call_server *self = context;
    if (channel_was_forked(sent))
        return error_set(error, HOLDALL_CLOSED, "a channel belongs to the process that this one was forked from");
    mutex_lock(&self->lock);
    loan **place = place_for(self, sent), *lent = place ? *place : NULL;
    if (place && !lent && (lent = *place = malloc(sizeof *lent))) {
        *lent = (loan){
            .channel = channel_retain(sent), .changes = {.notify = tell_worker, .context = lent}, .life = self->life};
        channel_watch(sent, &lent->changes);
    }
    if (lent) {
        lent->references++;
        *number = (uint64_t)(place - BUFFER_ITEMS(loan *, &self->loans)) + 1;
    }
    mutex_unlock(&self->lock);
    return lent ? HOLDALL_OK : error_no_memory(error);
}

/* Under the lock. */
static loan *loan_of(const call_server *self, uint64_t number)
{
    return number - 1 < BUFFER_COUNT(loan *, &self->loans) ? BUFFER_ITEMS(loan *, &self->loans)[number - 1] : NULL;
}

static holdall_status unknown_channel(holdall_error *error)
{
    return error_set(error, HOLDALL_CORRUPT, "a worker named a channel that it does not have");
}

static holdall_status find(void *context, uint64_t number, channel **found, holdall_error *error)
{
    call_server *self = context;
    mutex_lock(&self->lock);
    const loan *lent = loan_of(self, number);
    if (lent) *found = channel_retain(lent->channel);
    mutex_unlock(&self->lock);
    return lent ? HOLDALL_OK : unknown_channel(error);
}

static void end_loan(loan *lent)
{
    if (!lent) return;
    channel_unwatch(lent->channel, &lent->changes);
    channel_release(lent->channel);
    free(lent);
}

static void take_back(call_server *self, uint64_t number)
{
    mutex_lock(&self->lock);
    loan *lent = loan_of(self, number);
    bool is_last = lent && --lent->references == 0;
    if (is_last) BUFFER_ITEMS(loan *, &self->loans)[number - 1] = NULL;
    mutex_unlock(&self->lock);
    if (is_last) end_loan(lent);
}

static holdall_status open_channel(call_server *self, size_t capacity, frame *answer, holdall_error *error)
{
    channel *made = NULL;
    holdall_status status = channel_new(capacity, &made, error);
    if (status == HOLDALL_OK) status = lend(self, made, &answer->number, error);
    channel_release(made);
    return status;
}

/* Only this thread ends a loan, so it may use one without the lock. */
static holdall_status call_channel(call_server *self, uint64_t number, channel_call *call, frame *answer,
                                   holdall_error *error)
{
    mutex_lock(&self->lock);
    loan *lent = loan_of(self, number);
    mutex_unlock(&self->lock);
    if (!lent || call->operation > CHANNEL_CLOSE || (call->operation == CHANNEL_SEND && !call->message))
        return unknown_channel(error);
    holdall_status status = channel_try(lent->channel, call, error);
    if (status == HOLDALL_OK && call->result == CHANNEL_WOULD_WAIT) {
        lent->is_awaited = true;
        status = channel_try(lent->channel, call, error); /* for a change that came just before that */
    }
    answer->detail = call->result;
    answer->number = call->count;
    return status;
}

static void *serve(void *context)
{
    call_server *self = context;
    for (;;) {
        frame asked;
        holdall_message *given, *returned = NULL;
        holdall_error error;
        holdall_status status = frame_receive(&self->calls, &asked, &given, &error);
        if (status == HOLDALL_CRASHED) return NULL;
        frame answer = {.kind = asked.kind, .is_writable = true};
        if (asked.kind == FRAME_RELEASE) {
            take_back(self, asked.number);
        } else if (asked.kind == FRAME_NOTICE) {
            returned = self->source->read_notice(self->source);
        } else if (asked.kind == FRAME_OPEN) {
            status = open_channel(self, asked.number, &answer, &error);
        } else if (status == HOLDALL_OK) {
            channel_call call = {.operation = (channel_operation)asked.detail};
            if (call.operation == CHANNEL_SEND) call.message = given;
            status = call_channel(self, asked.number, &call, &answer, &error);
            if (call.operation == CHANNEL_RECEIVE) returned = call.message;
        }
        holdall_message_release(given);
        if (asked.kind != FRAME_RELEASE)
            frame_answer(&self->calls, answer, returned, status == HOLDALL_OK ? NULL : &error);
        holdall_message_release(returned);
    }
}

holdall_status call_server_start(call_server *self, const int sockets[], bool compact, job_source *source,
                                 holdall_error *error)
{
    *self = (call_server){.calls = {sockets[LINE_CALLS], compact, NULL, lend, find, self},
                          .life = sockets[LINE_LIFE],
                          .source = source,
                          .lock = MUTEX_INITIALIZER};
    const char *failure = thread_start(&self->thread, serve, self);
    return failure
               ? error_set(error, HOLDALL_TOO_LARGE, "cannot start another thread: %s; ask for fewer workers", failure)
               : HOLDALL_OK;
}

void call_server_end(call_server *self)
{
    socket_shut(self->calls.socket, true);
    thread_release(self->thread, true);
    for (size_t i = 0; i < BUFFER_COUNT(loan *, &self->loans); i++)
        end_loan(BUFFER_ITEMS(loan *, &self->loans)[i]);
    buffer_free(&self->loans);
    mutex_destroy(&self->lock);
}
