#include <stdlib.h>

#include "core/error.h"
#include "core/os/clock.h"
#include "core/os/process.h"
#include "core/pool/scheduler_record.h"

holdall_status scheduler_new(int workers, const backlog_limits *limits, scheduler **made, holdall_error *error)
{
    scheduler *self = malloc(sizeof *self + (size_t)workers * sizeof(worker));
    if (self)
        *self = (scheduler){
            .references = 1, .forks = process_fork_count(), .waiting.limits = *limits, .lock = MUTEX_INITIALIZER};
    if (!self || !condition_init(&self->awaited_came)) {
        free(self);
        return error_no_memory(error);
    }
    while (self->worker_count < workers && worker_init(&self->workers[self->worker_count], self))
        self->worker_count++;
    if (self->worker_count < workers) {
        scheduler_release(self);
        return error_no_memory(error);
    }
    *made = self;
    return HOLDALL_OK;
}

scheduler *scheduler_retain(scheduler *self)
{
    self->references++;
    return self;
}

void scheduler_release(scheduler *self)
{
    if (--self->references > 0) return;
    while (self->spent_count > 0)
        holdall_message_release(self->spent[--self->spent_count]);
    for (int i = 0; i < self->worker_count; i++)
        worker_destroy(&self->workers[i]);
    holdall_message_release(self->notice);
    wakeup_close(&self->finished);
    condition_destroy(&self->awaited_came);
    mutex_destroy(&self->lock);
    free(self);
}

bool scheduler_was_forked(const scheduler *self)
{
    return self->forks != process_fork_count();
}

/* Workers */

condition *scheduler_rouse(scheduler *self, worker *wanted)
{
    watch_notify_all(self->relays);
    if (self->asleep == 0) return NULL;
    for (worker *each = self->workers; !wanted; each++)
        if (each->is_asleep) wanted = each;
    if (!wanted->is_asleep) return NULL;
    wanted->is_asleep = false;
    self->asleep--;
    return &wanted->work_came;
}

/* An interrupt can be lost in a race with the worker's VM, so an owner who waits sends it again. */
static void interrupt_stopping_jobs(scheduler *self)
{
    for (int i = 0; i < self->worker_count && self->stopping > 0; i++) {
        const worker *each = &self->workers[i];
        if (each->is_stopping && each->interrupt) each->interrupt(each->context);
    }
}

void scheduler_stop_job(worker *busy)
{
    if (busy->running->state != JOB_RUNNING) return;
    busy->running->state = JOB_STOPPING;
    busy->is_stopping = true;
    busy->pool->stopping++;
}

bool scheduler_stop_jobs(scheduler *self, const ticket *of)
{
    size_t before = self->stopping;
    for (int i = 0; i < self->worker_count; i++) {
        const job *running = self->workers[i].running;
        if (running && (!of || running->ticket == of)) scheduler_stop_job(&self->workers[i]);
    }
    interrupt_stopping_jobs(self);
    return self->stopping > before;
}

/* The owner's waits */

static bool is_half_empty(const void *subject)
{
    return backlog_is_under(subject, 2);
}

static bool is_idle(const void *subject)
{
    const scheduler *self = subject;
    return self->waiting.count + self->running == 0;
}

static bool has_backpressure(const scheduler *self)
{
    return !self->is_closed && self->has_backpressure;
}

static bool should_wake(const scheduler *self)
{
    return self->awaited(self->awaited_subject) || has_backpressure(self);
}

bool scheduler_wait_and_unlock(scheduler *self, predicate awaited, const void *subject, double seconds)
{
    if (!awaited(subject) && seconds > 0) {
        double deadline = clock_now() + seconds;
        self->awaited = awaited;
        self->awaited_subject = subject;
        while (!should_wake(self) && condition_wait(&self->awaited_came, &self->lock, deadline))
            continue;
        self->awaited = NULL;
        interrupt_stopping_jobs(self);
    }
    bool is_met = awaited(subject);
    mutex_unlock(&self->lock);
    return is_met;
}

/* The signal comes last, so that the owner does not wake only to wait for the lock. */
void scheduler_unlock_and_notify(scheduler *self)
{
    bool wakes = self->awaited && should_wake(self);
    mutex_unlock(&self->lock);
    if (wakes) condition_signal(&self->awaited_came);
}

bool scheduler_may_be_full(const scheduler *self)
{
    return self->may_be_full;
}

/* An owner who has to sleep sleeps until there is room for many jobs, not for one. */
bool scheduler_wait_for_room(scheduler *self, double seconds)
{
    if (!self->may_be_full) return true;
    mutex_lock(&self->lock);
    if (!backlog_is_under(&self->waiting, 1))
        return scheduler_wait_and_unlock(self, is_half_empty, &self->waiting, seconds);
    mutex_unlock(&self->lock);
    return true;
}

bool scheduler_wait_until_idle(scheduler *self, double seconds)
{
    mutex_lock(&self->lock);
    return scheduler_wait_and_unlock(self, is_idle, self, seconds);
}

void scheduler_watch(scheduler *self, watch *added)
{
    mutex_lock(&self->lock);
    watch_add(&self->watches, added);
    mutex_unlock(&self->lock);
}

void scheduler_unwatch(scheduler *self, watch *added)
{
    mutex_lock(&self->lock);
    watch_remove(added);
    interrupt_stopping_jobs(self);
    mutex_unlock(&self->lock);
}

/* The owner's other calls */

holdall_status scheduler_check_open(const scheduler *self, holdall_error *error)
{
    return self->is_closed ? error_set(error, HOLDALL_CLOSED, "the pool was closed; make a new one") : HOLDALL_OK;
}

/* No worker takes from the lanes of a closed pool, so they are the owner's. */
static void cancel_lane(const lane *waiting)
{
    while (waiting->first) {
        ticket *held = ticket_retain(waiting->first->ticket);
        ticket_cancel(held, false);
        ticket_release(held);
    }
}

void scheduler_close(scheduler *self, bool stops_jobs)
{
    mutex_lock(&self->lock);
    self->is_closed = true;
    wakeup_close(&self->finished);
    if (stops_jobs) scheduler_stop_jobs(self, NULL);
    for (condition *sleeper; (sleeper = scheduler_rouse(self, NULL));)
        condition_signal(sleeper);
    mutex_unlock(&self->lock);
    cancel_lane(&self->waiting.common);
    for (int i = 0; i < self->worker_count; i++)
        cancel_lane(&self->workers[i].inbox);
}

holdall_status scheduler_descriptor(scheduler *self, int *descriptor, holdall_error *error)
{
    if (scheduler_check_open(self, error) != HOLDALL_OK) return HOLDALL_CLOSED;
    mutex_lock(&self->lock);
    holdall_status status = wakeup_descriptor(&self->finished, descriptor, error);
    mutex_unlock(&self->lock);
    return status;
}

size_t scheduler_poll(scheduler *self)
{
    mutex_lock(&self->lock);
    size_t ended = wakeup_clear(&self->finished);
    interrupt_stopping_jobs(self);
    mutex_unlock(&self->lock);
    return ended;
}

size_t scheduler_take_backpressure(scheduler *self)
{
    if (!has_backpressure(self)) return 0;
    mutex_lock(&self->lock);
    size_t bytes = self->arrived_bytes;
    self->arrived_bytes = 0;
    self->has_backpressure = false;
    mutex_unlock(&self->lock);
    return bytes;
}

void scheduler_post_notice(scheduler *self, holdall_message *notice)
{
    mutex_lock(&self->lock);
    holdall_message *last = self->notice;
    self->notice = holdall_message_retain(notice);
    mutex_unlock(&self->lock);
    holdall_message_release(last);
}
