#include <stdlib.h>

#include "core/error.h"
#include "core/message/message.h"
#include "core/pool/scheduler_record.h"

enum {
    BACKPRESSURE_BYTES = 8 << 20,
    SERIES_STEP = 2048 /* above any worker's number */
};

static void list_append(job_list *list, job *added)
{
    added->sibling = NULL;
    *(list->first ? &list->last->sibling : &list->first) = added;
    list->last = added;
}

static job *list_pop(job_list *list)
{
    job *first = list->first;
    if (first) list->first = first->sibling;
    return first;
}

/* Each lane counts its own tickets, so that no series depends on the number of workers. */
holdall_status ticket_new(scheduler *pool, int worker_number, holdall_message *routine, ticket **made,
                          holdall_error *error)
{
    *made = malloc(sizeof **made);
    if (!*made) return error_no_memory(error);
    worker *addressee = worker_number ? worker_of(pool, worker_number) : NULL;
    double count = addressee ? ++addressee->tickets : ++pool->tickets;
    **made = (ticket){.references = 1,
                      .kind = routine                   ? JOB_APPLY
                              : addressee && count == 1 ? JOB_SETUP
                                                        : JOB_CALL,
                      .series = count * SERIES_STEP + worker_number,
                      .pool = scheduler_retain(pool),
                      .addressee = addressee,
                      .routine = routine ? holdall_message_retain(routine) : NULL};
    return HOLDALL_OK;
}

ticket *ticket_retain(ticket *self)
{
    self->references++;
    return self;
}

void ticket_release(ticket *self)
{
    if (--self->references > 0) return;
    scheduler_release(self->pool);
    free(self);
}

scheduler *ticket_scheduler(const ticket *self)
{
    return self->pool;
}

double ticket_series(const ticket *self)
{
    return self->series;
}

void ticket_set_series(ticket *self, double series)
{
    self->series = series;
}

size_t ticket_pending(const ticket *self)
{
    return self->pending;
}

void ticket_free_job(job *ended)
{
    ticket *self = ended->ticket;
    job_empty(ended);
    if (ended != &self->first_job) free(ended);
    ticket_release(self);
}

static lane *lane_of(const ticket *self)
{
    return self->addressee ? &self->addressee->inbox : &self->pool->waiting.common;
}

static bool has_tensors(const holdall_message *message)
{
    return message && message_contents(message)->tensor_count > 0;
}

holdall_status ticket_submit(ticket *self, holdall_message *request, double label, holdall_error *error)
{
    scheduler *pool = self->pool;
    if (pool->is_closed) return scheduler_check_open(pool, error);
    job *added = self->first_job.ticket ? malloc(sizeof *added) : &self->first_job;
    if (!added) return error_no_memory(error);
    *added = (job){.kind = self->kind,
                   .series = self->series,
                   .label = label,
                   .routine = self->routine ? holdall_message_retain(self->routine) : NULL,
                   .request = holdall_message_retain(request),
                   .has_tensors = has_tensors(request) || has_tensors(self->routine),
                   .state = JOB_WAITING,
                   .ticket = ticket_retain(self)};
    self->pending++;

    mutex_lock(&pool->lock);
    backlog_add(&pool->waiting, lane_of(self), added);
    list_append(&self->waiting, added);
    pool->may_be_full = !backlog_is_under(&pool->waiting, 1);
    holdall_message *spent = pool->spent_count > 0 ? pool->spent[--pool->spent_count] : NULL;
    condition *sleeper = scheduler_rouse(pool, self->addressee);
    mutex_unlock(&pool->lock);
    if (sleeper) condition_signal(sleeper);
    holdall_message_release(spent);
    return HOLDALL_OK;
}

job *ticket_dequeue(ticket *self)
{
    job *left = list_pop(&self->waiting);
    backlog_remove(&self->pool->waiting, lane_of(self), left);
    return left;
}

bool ticket_hand_over(job *ended)
{
    scheduler *pool = ended->ticket->pool;
    if (ended->ticket->is_closed) {
        wakeup_signal(&pool->finished);
        return false;
    }
    if (ended->outcome) pool->arrived_bytes += backlog_weigh(&pool->waiting, ended->outcome);
    if (pool->arrived_bytes >= BACKPRESSURE_BYTES) pool->has_backpressure = true;
    _Atomic(job *) *arrived = &ended->ticket->arrived;
    job *latest = *arrived;
    do
        ended->sibling = latest;
    while (!atomic_compare_exchange_weak(arrived, &latest, ended));
    wakeup_signal(&pool->finished); /* last, so that whoever it wakes finds the job */
    watch_notify_all(pool->watches);
    return true;
}

static bool is_settled(const void *subject)
{
    const ticket *self = subject;
    return self->ended || self->arrived || self->pending == 0 || self->is_closed;
}

bool ticket_wait(ticket *self, double seconds)
{
    if (is_settled(self)) return true;
    if (!(seconds > 0)) return false;
    mutex_lock(&self->pool->lock);
    return scheduler_wait_and_unlock(self->pool, is_settled, self, seconds);
}

const job *ticket_peek(ticket *self)
{
    if (self->ended || !self->arrived) return self->ended;
    for (job *each = atomic_exchange(&self->arrived, NULL), *earlier; each; each = earlier) {
        earlier = each->sibling;
        each->sibling = self->ended;
        self->ended = each;
    }
    return self->ended;
}

void ticket_pop(ticket *self)
{
    job *ended = self->ended;
    if (!ended) return;
    self->ended = ended->sibling;
    self->pending--;
    ticket_free_job(ended);
}

bool ticket_cancel(ticket *self, bool stops)
{
    scheduler *pool = self->pool;
    job_list cancelled = {0};
    mutex_lock(&pool->lock);
    while (self->waiting.first)
        list_append(&cancelled, ticket_dequeue(self));
    bool any = (stops && scheduler_stop_jobs(pool, self)) || cancelled.first;
    mutex_unlock(&pool->lock);
    for (job *each; (each = list_pop(&cancelled));) {
        job_empty(each);
        each->state = JOB_CANCELLED;
        mutex_lock(&pool->lock);
        bool is_wanted = ticket_hand_over(each);
        mutex_unlock(&pool->lock);
        if (!is_wanted) ticket_free_job(each);
    }
    return any;
}

void ticket_close(ticket *self)
{
    scheduler *pool = self->pool;
    if (self->pending == 0 && !self->routine) return;
    mutex_lock(&pool->lock);
    self->is_closed = true;
    for (condition *sleeper; self->routine && (sleeper = scheduler_rouse(pool, NULL));)
        condition_signal(sleeper); /* to drop it */
    mutex_unlock(&pool->lock);
    holdall_message_release(self->routine);
    self->routine = NULL;
    while (ticket_peek(self))
        ticket_pop(self);
}
