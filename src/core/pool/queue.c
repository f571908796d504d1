/* One lock guards a queue and its tickets, but the owner takes ended jobs without it. No message is released under it:
 * that may run a foreign callback. */
#include "core/pool/queue.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/message/message.h"
#include "core/os/clock.h"
#include "core/os/process.h"
#include "core/os/thread.h"
#include "core/os/wakeup.h"
#include "core/tensor/storage.h"

enum {
    YIELDS_BEFORE_SLEEP = 8,
    REMEMBERED_STORAGES = 256,
    BACKPRESSURE_BYTES = 8 << 20,
    LIGHT_REQUEST_BYTES = 512,
    MOST_SPENT_REQUESTS = 64
};

typedef bool (*predicate)(const void *subject);

typedef struct job_list {
    job *first, *last; /* linked by `sibling` */
} job_list;

/* `weighed` keeps the fields above it, which every job reads, out of the cache lines that every job writes. */
struct queue {
    atomic_size_t references;
    unsigned forks;
    queue_limits limits;
    bool closed;
    bool may_be_full; /* only the owner fills it, and so knows when it is not */
    atomic_bool has_backpressure;
    uint64_t weighed[REMEMBERED_STORAGES];
    mutex lock;
    job *first, *last; /* those that wait */
    atomic_size_t waiting;
    size_t waiting_bytes, running, arrived_bytes;
    size_t routines_dropped;
    predicate awaited; /* what the owner sleeps for, so that nothing less wakes it; or null */
    const void *awaited_subject;
    wakeup finished;
    holdall_message *notice;
    /* Light requests go back for the owner to free, or the threads would contend for the allocator's lock. */
    size_t spent_count;
    holdall_message *spent[MOST_SPENT_REQUESTS];
    condition work_came, awaited_came;
};

struct ticket {
    atomic_size_t references;
    atomic_bool closed;
    queue *queue;
    holdall_message *routine;
    job_list waiting;
    _Atomic(job *) arrived; /* jobs that have ended, the latest first */
    job *ended;             /* those that the owner has taken from there, the earliest first */
    size_t outstanding;     /* jobs that the owner has neither popped nor cancelled */
    job first_job;          /* most tickets have no other */
};

static void job_free(job *ended)
{
    ticket *held = ended->ticket;
    holdall_message_release(ended->routine);
    holdall_message_release(ended->request);
    holdall_message_release(ended->outcome);
    free(ended->fault);
    if (ended != &held->first_job) free(ended);
    ticket_release(held);
}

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

static void list_free(job_list *list)
{
    while (list->first)
        job_free(list_pop(list));
}

/* Lifetimes */

bool queue_was_forked(const queue *jobs)
{
    return jobs->forks != process_fork_count();
}

static bool init_conditions(queue *jobs)
{
    if (!condition_init(&jobs->work_came)) return false;
    if (condition_init(&jobs->awaited_came)) return true;
    condition_destroy(&jobs->work_came);
    return false;
}

holdall_status queue_new(const queue_limits *limits, queue **made, holdall_error *error)
{
    queue *jobs = malloc(sizeof *jobs);
    if (jobs)
        *jobs = (queue){.references = 1, .forks = process_fork_count(), .limits = *limits, .lock = MUTEX_INITIALIZER};
    if (!jobs || !init_conditions(jobs)) {
        free(jobs);
        return error_no_memory(error);
    }
    *made = jobs;
    return HOLDALL_OK;
}

queue *queue_retain(queue *jobs)
{
    jobs->references++;
    return jobs;
}

void queue_release(queue *jobs)
{
    if (--jobs->references > 0) return;
    while (jobs->spent_count > 0)
        holdall_message_release(jobs->spent[--jobs->spent_count]);
    holdall_message_release(jobs->notice);
    wakeup_close(&jobs->finished);
    condition_destroy(&jobs->awaited_came);
    condition_destroy(&jobs->work_came);
    mutex_destroy(&jobs->lock);
    free(jobs);
}

holdall_status ticket_new(queue *jobs, holdall_message *routine, ticket **made, holdall_error *error)
{
    *made = malloc(sizeof **made);
    if (!*made) return error_no_memory(error);
    **made = (ticket){.references = 1, .queue = queue_retain(jobs)};
    if (routine) (*made)->routine = holdall_message_retain(routine);
    return HOLDALL_OK;
}

ticket *ticket_retain(ticket *held)
{
    held->references++;
    return held;
}

void ticket_release(ticket *held)
{
    if (--held->references > 0) return;
    queue_release(held->queue);
    free(held);
}

queue *ticket_queue(const ticket *held)
{
    return held->queue;
}

/* The waiting jobs */

/* The memory that a message adds. A storage that passed through lately, like the dataset that every job captures, adds
 * none. */
static size_t weigh(queue *jobs, const holdall_message *message)
{
    const message_parts *parts = message_contents(message);
    size_t bytes = parts->graph_size;
    for (size_t i = 0; i < parts->tensor_count; i++) {
        const holdall_storage *storage = holdall_tensor_storage(parts->tensors[i]);
        uint64_t serial = storage_serial(storage), *remembered = &jobs->weighed[serial % REMEMBERED_STORAGES];
        if (*remembered != serial) bytes += holdall_storage_size(storage);
        *remembered = serial;
    }
    return bytes;
}

static void enqueue(queue *jobs, job *added)
{
    added->weight = weigh(jobs, added->request);
    added->earlier = jobs->last;
    *(jobs->last ? &jobs->last->later : &jobs->first) = added;
    jobs->last = added;
    jobs->waiting++;
    jobs->waiting_bytes += added->weight;
    list_append(&added->ticket->waiting, added);
}

/* Takes out the first waiting job of a ticket. */
static job *dequeue(queue *jobs, ticket *held)
{
    job *left = list_pop(&held->waiting);
    *(left->earlier ? &left->earlier->later : &jobs->first) = left->later;
    *(left->later ? &left->later->earlier : &jobs->last) = left->earlier;
    jobs->waiting--;
    jobs->waiting_bytes -= left->weight;
    return left;
}

static job *start(queue *jobs, job *started)
{
    jobs->running++;
    return started;
}

static void cancel_first(queue *jobs, ticket *held, job_list *cancelled)
{
    list_append(cancelled, dequeue(jobs, held));
    held->outstanding--;
    wakeup_signal(&jobs->finished);
}

/* The first job does not count as weight, however heavy: it is about to start. */
static bool is_under(const queue *jobs, size_t most_jobs, size_t most_bytes)
{
    if (jobs->waiting == 0) return true;
    if (jobs->waiting >= most_jobs) return false;
    return jobs->waiting < jobs->limits.light_jobs || jobs->waiting_bytes - jobs->first->weight <= most_bytes;
}

/* The owner's waits */

static bool is_half_empty(const void *subject)
{
    const queue *jobs = subject;
    return is_under(jobs, jobs->limits.jobs / 2, jobs->limits.bytes / 2);
}

static bool is_idle(const void *subject)
{
    const queue *jobs = subject;
    return jobs->waiting + jobs->running == 0;
}

static bool is_settled(const void *subject)
{
    const ticket *held = subject;
    return held->ended || held->arrived || held->outstanding == 0 || held->closed;
}

static bool has_backpressure(const queue *jobs)
{
    return !jobs->closed && jobs->has_backpressure;
}

static bool should_wake(const queue *jobs)
{
    return jobs->awaited(jobs->awaited_subject) || has_backpressure(jobs);
}

static bool wait_and_unlock(queue *jobs, predicate awaited, const void *subject, double seconds)
{
    if (!awaited(subject) && seconds > 0) {
        double deadline = clock_now() + seconds;
        jobs->awaited = awaited;
        jobs->awaited_subject = subject;
        while (!should_wake(jobs) && condition_wait(&jobs->awaited_came, &jobs->lock, deadline))
            continue;
        jobs->awaited = NULL;
    }
    bool is_met = awaited(subject);
    mutex_unlock(&jobs->lock);
    return is_met;
}

/* The signal comes last, so that the owner does not wake only to wait for the lock. */
static void unlock_and_notify(queue *jobs)
{
    bool wakes = jobs->awaited && should_wake(jobs);
    mutex_unlock(&jobs->lock);
    if (wakes) condition_signal(&jobs->awaited_came);
}

bool queue_may_be_full(const queue *jobs)
{
    return jobs->may_be_full;
}

/* An owner who has to sleep sleeps until there is room for many jobs, not for one. */
bool queue_wait_for_room(queue *jobs, double seconds)
{
    if (!jobs->may_be_full) return true;
    mutex_lock(&jobs->lock);
    if (!is_under(jobs, jobs->limits.jobs, jobs->limits.bytes))
        return wait_and_unlock(jobs, is_half_empty, jobs, seconds);
    mutex_unlock(&jobs->lock);
    return true;
}

bool queue_wait_until_idle(queue *jobs, double seconds)
{
    mutex_lock(&jobs->lock);
    return wait_and_unlock(jobs, is_idle, jobs, seconds);
}

bool ticket_wait(ticket *held, double seconds)
{
    if (is_settled(held)) return true;
    mutex_lock(&held->queue->lock);
    return wait_and_unlock(held->queue, is_settled, held, seconds);
}

/* The owner's other calls. Only the owner writes `closed`, so it needs no lock to read it. */

holdall_status queue_check_open(const queue *jobs, holdall_error *error)
{
    return jobs->closed ? error_set(error, HOLDALL_CLOSED, "the pool was closed; make a new one") : HOLDALL_OK;
}

void queue_close(queue *jobs)
{
    job_list cancelled = {0};
    mutex_lock(&jobs->lock);
    jobs->closed = true;
    wakeup_close(&jobs->finished);
    while (jobs->first)
        cancel_first(jobs, jobs->first->ticket, &cancelled);
    mutex_unlock(&jobs->lock);
    condition_broadcast(&jobs->work_came);
    list_free(&cancelled);
}

holdall_status queue_descriptor(queue *jobs, int *descriptor, holdall_error *error)
{
    if (queue_check_open(jobs, error) != HOLDALL_OK) return HOLDALL_CLOSED;
    mutex_lock(&jobs->lock);
    holdall_status status = wakeup_descriptor(&jobs->finished, descriptor, error);
    mutex_unlock(&jobs->lock);
    return status;
}

size_t queue_poll(queue *jobs)
{
    mutex_lock(&jobs->lock);
    size_t ended = wakeup_clear(&jobs->finished);
    mutex_unlock(&jobs->lock);
    return ended;
}

size_t queue_take_backpressure(queue *jobs)
{
    if (!has_backpressure(jobs)) return 0;
    mutex_lock(&jobs->lock);
    size_t bytes = jobs->arrived_bytes;
    jobs->arrived_bytes = 0;
    jobs->has_backpressure = false;
    mutex_unlock(&jobs->lock);
    return bytes;
}

void queue_post_notice(queue *jobs, holdall_message *notice)
{
    mutex_lock(&jobs->lock);
    holdall_message *last = jobs->notice;
    jobs->notice = holdall_message_retain(notice);
    mutex_unlock(&jobs->lock);
    holdall_message_release(last);
}

holdall_message *queue_read_notice(queue *jobs)
{
    mutex_lock(&jobs->lock);
    holdall_message *notice = jobs->notice ? holdall_message_retain(jobs->notice) : NULL;
    mutex_unlock(&jobs->lock);
    return notice;
}

holdall_status ticket_submit(ticket *held, holdall_message *request, double label, job **started, holdall_error *error)
{
    queue *jobs = held->queue;
    if (queue_check_open(jobs, error) != HOLDALL_OK) return HOLDALL_CLOSED;
    job *added = held->first_job.ticket ? malloc(sizeof *added) : &held->first_job;
    if (!added) return error_no_memory(error);
    *added = (job){.ticket = ticket_retain(held), .label = label, .request = holdall_message_retain(request)};
    if (held->routine) added->routine = holdall_message_retain(held->routine);
    held->outstanding++;

    mutex_lock(&jobs->lock);
    if (started)
        *started = start(jobs, added);
    else
        enqueue(jobs, added);
    jobs->may_be_full = !is_under(jobs, jobs->limits.jobs, jobs->limits.bytes);
    holdall_message *spent = jobs->spent_count > 0 ? jobs->spent[--jobs->spent_count] : NULL;
    mutex_unlock(&jobs->lock);
    if (!started) condition_signal(&jobs->work_came);
    holdall_message_release(spent);
    return HOLDALL_OK;
}

const job *ticket_peek(ticket *held)
{
    if (held->ended || !held->arrived) return held->ended;
    for (job *each = atomic_exchange(&held->arrived, NULL), *earlier; each; each = earlier) {
        earlier = each->sibling;
        each->sibling = held->ended;
        held->ended = each;
    }
    return held->ended;
}

void ticket_pop(ticket *held)
{
    job *ended = held->ended;
    if (!ended) return;
    held->ended = ended->sibling;
    held->outstanding--;
    job_free(ended);
}

bool ticket_cancel(ticket *held)
{
    job_list cancelled = {0};
    mutex_lock(&held->queue->lock);
    while (held->waiting.first)
        cancel_first(held->queue, held, &cancelled);
    mutex_unlock(&held->queue->lock);
    bool any = cancelled.first != NULL;
    list_free(&cancelled);
    return any;
}

void ticket_close(ticket *held)
{
    queue *jobs = held->queue;
    if (held->outstanding == 0 && !held->routine) return;
    mutex_lock(&jobs->lock);
    held->closed = true;
    if (held->routine) jobs->routines_dropped++;
    mutex_unlock(&jobs->lock);
    if (held->routine) condition_broadcast(&jobs->work_came);
    holdall_message_release(held->routine);
    held->routine = NULL;
    while (ticket_peek(held))
        ticket_pop(held);
}

bool ticket_is_closed(const ticket *held)
{
    return held->closed;
}

/* The workers' calls */

queue_event queue_take(queue *jobs, size_t *drops_seen, double deadline, job **taken)
{
    /* Small jobs come in bursts, and waking a worker costs the owner more than such a job does. */
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && jobs->waiting == 0; i++)
        thread_yield();
    mutex_lock(&jobs->lock);
    while (!jobs->first && !jobs->closed && *drops_seen == jobs->routines_dropped &&
           condition_wait(&jobs->work_came, &jobs->lock, deadline))
        continue;
    queue_event event = jobs->closed ? QUEUE_CLOSED : QUEUE_DEADLINE;
    if (*drops_seen != jobs->routines_dropped) {
        *drops_seen = jobs->routines_dropped;
        event = QUEUE_ROUTINE_DROPPED;
    } else if (jobs->first) {
        *taken = start(jobs, dequeue(jobs, jobs->first->ticket));
        event = QUEUE_JOB;
    }
    unlock_and_notify(jobs);
    return event;
}

static bool is_light(const holdall_message *request)
{
    const message_parts *parts = message_contents(request);
    return parts->tensor_count == 0 && parts->graph_size <= LIGHT_REQUEST_BYTES;
}

/* The owner may free the job, and its ticket, from the moment that it has arrived. */
static void hand_over(queue *jobs, job *ended)
{
    if (ended->outcome) jobs->arrived_bytes += weigh(jobs, ended->outcome);
    if (jobs->arrived_bytes >= BACKPRESSURE_BYTES) jobs->has_backpressure = true;
    _Atomic(job *) *arrived = &ended->ticket->arrived;
    job *latest = *arrived;
    do
        ended->sibling = latest;
    while (!atomic_compare_exchange_weak(arrived, &latest, ended));
}

void queue_finish(queue *jobs, job *ended)
{
    holdall_message_release(ended->routine);
    holdall_message *spent = is_light(ended->request) ? ended->request : NULL;
    if (!spent) holdall_message_release(ended->request);
    ended->routine = ended->request = NULL;

    mutex_lock(&jobs->lock);
    bool is_returned = spent && jobs->spent_count < MOST_SPENT_REQUESTS;
    if (is_returned) jobs->spent[jobs->spent_count++] = spent;
    jobs->running--;
    wakeup_signal(&jobs->finished);
    bool wanted = !ended->ticket->closed;
    if (wanted) hand_over(jobs, ended);
    unlock_and_notify(jobs);
    if (!is_returned) holdall_message_release(spent);
    if (!wanted) job_free(ended);
}
