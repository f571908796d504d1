#include "core/message/message.h"
#include "core/pool/scheduler_record.h"

enum {
    YIELDS_BEFORE_SLEEP = 8,
    LIGHT_REQUEST_BYTES = 512
};

/* Where the worker lists that ticket, or with null any closed one; null if it does not. */
static ticket **find_routine(const worker *self, const ticket *wanted)
{
    ticket **kept = BUFFER_ITEMS(ticket *, &self->routines);
    for (size_t i = 0; i < BUFFER_COUNT(ticket *, &self->routines); i++)
        if (wanted ? kept[i] == wanted : kept[i]->is_closed) return &kept[i];
    return NULL;
}

/* Returns its series. */
static double forget_routine(worker *self, ticket **place)
{
    ticket *held = *place;
    double series = held->series;
    self->routines.size -= sizeof(ticket *);
    *place = BUFFER_ITEMS(ticket *, &self->routines)[BUFFER_COUNT(ticket *, &self->routines)];
    ticket_release(held);
    return series;
}

void worker_forget_routines(worker *self)
{
    while (self->routines.size > 0)
        forget_routine(self, BUFFER_ITEMS(ticket *, &self->routines));
}

static const job *next_job(const worker *self)
{
    return self->inbox.first ? self->inbox.first : self->pool->waiting.common.first;
}

static void sleep_until_needed(worker *self, double deadline)
{
    scheduler *pool = self->pool;
    for (bool has_time = true; has_time && !pool->is_closed && !next_job(self) && !find_routine(self, NULL);) {
        self->is_asleep = true;
        pool->asleep++;
        has_time = condition_wait(&self->work_came, &pool->lock, deadline);
        scheduler_rouse(pool, self);
    }
}

static job_event take(job_source *source, double deadline, job **taken, double *series)
{
    worker *self = (worker *)source;
    scheduler *pool = self->pool;
    /* Small jobs come in bursts, and waking a worker costs the owner more than such a job does. */
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && !self->sleeps_at_once && pool->waiting.count == 0; i++)
        thread_yield();
    mutex_lock(&pool->lock);
    sleep_until_needed(self, deadline);
    ticket **dropped = find_routine(self, NULL);
    job_event event = pool->is_closed  ? EVENT_CLOSED
                      : dropped        ? EVENT_ROUTINE_DROPPED
                      : next_job(self) ? EVENT_JOB
                                       : EVENT_DEADLINE;
    condition *sleeper = NULL;
    if (event == EVENT_JOB) {
        job *started = *taken = self->running = ticket_dequeue(next_job(self)->ticket);
        started->state = JOB_RUNNING;
        started->is_prepared = started->routine && find_routine(self, started->ticket);
        pool->running++;
        /* It may have been woken for a job that it now leaves to another. */
        if (started->ticket->addressee && pool->waiting.common.first) sleeper = scheduler_rouse(pool, NULL);
    }
    scheduler_unlock_and_notify(pool);
    if (sleeper) condition_signal(sleeper);
    if (event == EVENT_ROUTINE_DROPPED) *series = forget_routine(self, dropped);
    if (event == EVENT_CLOSED) worker_forget_routines(self);
    return event;
}

static bool is_light(const holdall_message *request)
{
    const message_parts *parts = message_contents(request);
    return parts->tensor_count + parts->channel_count == 0 && parts->graph_size <= LIGHT_REQUEST_BYTES;
}

static void finish(job_source *source, job *ended)
{
    worker *self = (worker *)source;
    scheduler *pool = self->pool;
    if (ended->routine && ended->is_prepared && !find_routine(self, ended->ticket) &&
        buffer_append(&self->routines, (const void *)&ended->ticket, sizeof(ticket *)))
        ticket_retain(ended->ticket);
    holdall_message_release(ended->routine);
    holdall_message *spent = is_light(ended->request) ? ended->request : NULL;
    if (!spent) holdall_message_release(ended->request);
    ended->routine = ended->request = NULL;

    mutex_lock(&pool->lock);
    if (ended->state == JOB_STOPPING) {
        mutex_unlock(&pool->lock);
        job_empty(ended);
        mutex_lock(&pool->lock);
        self->is_stopping = false;
        pool->stopping--;
    }
    ended->state = ended->state == JOB_STOPPING ? JOB_CANCELLED : JOB_DONE;
    self->running = NULL;
    pool->running--;
    bool is_returned = spent && pool->spent_count < MOST_SPENT_REQUESTS;
    if (is_returned) pool->spent[pool->spent_count++] = spent;
    bool is_wanted = ticket_hand_over(ended);
    scheduler_unlock_and_notify(pool);
    if (!is_returned) holdall_message_release(spent);
    if (!is_wanted) ticket_free_job(ended);
}

static holdall_message *read_notice(job_source *source)
{
    scheduler *pool = ((worker *)source)->pool;
    mutex_lock(&pool->lock);
    holdall_message *notice = pool->notice ? holdall_message_retain(pool->notice) : NULL;
    mutex_unlock(&pool->lock);
    return notice;
}

bool worker_init(worker *self, scheduler *pool)
{
    *self = (worker){.source = {take, finish, read_notice}, .pool = pool};
    return condition_init(&self->work_came);
}

void worker_destroy(worker *self)
{
    buffer_free(&self->routines);
    condition_destroy(&self->work_came);
}

worker *worker_of(scheduler *pool, int number)
{
    return &pool->workers[number - 1];
}

scheduler *worker_scheduler(const worker *self)
{
    return self->pool;
}

int worker_number(const worker *self)
{
    return (int)(self - self->pool->workers) + 1;
}

job_source *worker_source(worker *self)
{
    return &self->source;
}

void worker_sleep_at_once(worker *self)
{
    self->sleeps_at_once = true;
}

void worker_set_interrupt(worker *self, void (*interrupt)(void *context), void *context)
{
    mutex_lock(&self->pool->lock);
    self->interrupt = interrupt;
    self->context = context;
    mutex_unlock(&self->pool->lock);
}

bool worker_is_stopping(const worker *self)
{
    return atomic_load_explicit(&self->is_stopping, memory_order_relaxed);
}
