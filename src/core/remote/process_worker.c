#include "core/remote/process_worker.h"

#include <math.h>

#include "core/error.h"
#include "core/os/child.h"
#include "core/os/clock.h"
#include "core/os/file.h"
#include "core/os/socket.h"
#include "core/remote/call_server.h"

static const double SECONDS_TO_EXIT = 10;

typedef struct process_worker {
    worker *record;
    const char *script;
    bool compact, copies_storages;
    job setup; /* kept for each replacement */
    int sockets[CHILD_SOCKETS];
    call_server server;
    line jobs;
    char ending[96]; /* of the latest process */

    mutex lock; /* for `interrupt`, which is the only use by another thread */
    int child;  /* or 0 */
    bool was_killed;
} process_worker;

static void interrupt(void *context)
{
    process_worker *self = context;
    mutex_lock(&self->lock);
    if (self->child) child_kill(self->child);
    self->was_killed = self->child != 0;
    mutex_unlock(&self->lock);
}

/* Returns whether the last one was killed by `interrupt`. */
static bool set_child(process_worker *self, int child)
{
    mutex_lock(&self->lock);
    bool was_killed = self->was_killed;
    self->was_killed = was_killed && child && child == self->child;
    self->child = child;
    mutex_unlock(&self->lock);
    return was_killed;
}

static void reap(process_worker *self, int child)
{
    child_reap(child, self->ending, sizeof self->ending);
    for (int i = 0; i < CHILD_SOCKETS; i++)
        file_close(self->sockets[i]);
}

static void end_process(process_worker *self, bool kills)
{
    int child = self->child;
    if (!child) return;
    set_child(self, 0);
    if (kills) child_kill(child);
    call_server_end(&self->server);
    reap(self, child);
    worker_forget_routines(self->record);
}

static holdall_status start_process(process_worker *self, holdall_error *error)
{
    int child;
    const char *failure = child_start(self->script, self->sockets, &child);
    if (failure) return error_set(error, HOLDALL_IO, "cannot start a worker process: %s", failure);
    holdall_status status =
        call_server_start(&self->server, self->sockets, self->compact, worker_source(self->record), error);
    if (status != HOLDALL_OK) {
        child_kill(child);
        reap(self, child);
        return status;
    }
    self->jobs = self->server.calls;
    self->jobs.socket = self->sockets[LINE_JOBS];
    set_child(self, child);
    if (worker_is_stopping(self->record)) interrupt(self);
    return HOLDALL_OK;
}

static holdall_status send_job(process_worker *self, const job *sent, holdall_error *error)
{
    frame header = {.kind = FRAME_ROUTINE,
                    .detail = sent->kind,
                    .series = sent->series,
                    .label = sent->label,
                    .flag = sent->has_tensors,
                    .is_writable = self->copies_storages};
    holdall_status status = HOLDALL_OK;
    if (sent->routine && !sent->is_prepared) status = frame_send(&self->jobs, header, sent->routine, error);
    header.kind = FRAME_JOB;
    return status != HOLDALL_OK ? status : frame_send(&self->jobs, header, sent->request, error);
}

static holdall_status receive_outcome(process_worker *self, job *sent, holdall_error *error)
{
    frame header;
    holdall_status status = frame_receive(&self->jobs, &header, &sent->outcome, error);
    if (status == HOLDALL_CRASHED) return status;
    sent->is_prepared = header.flag;
    if (header.channel_count > 0) frame_send(&self->jobs, (frame){.kind = FRAME_TAKEN}, NULL, NULL);
    return status;
}

/* If the setup fails, its outcome is the job's, and no process is left. */
static holdall_status replace_process(process_worker *self, job *next, holdall_error *error)
{
    job setup = self->setup;
    next->is_prepared = false;
    holdall_status status = start_process(self, error);
    if (status != HOLDALL_OK || next->kind == JOB_SETUP) return status;
    status = send_job(self, &setup, error);
    if (status == HOLDALL_OK) status = receive_outcome(self, &setup, error);
    if (setup.is_prepared)
        holdall_message_release(setup.outcome);
    else
        next->outcome = setup.outcome;
    if (status == HOLDALL_OK && !setup.is_prepared && !setup.outcome) status = error_no_memory(error);
    if (status != HOLDALL_OK || !setup.is_prepared) end_process(self, true);
    return status;
}

static holdall_status run_job(process_worker *self, job *next, holdall_error *error)
{
    holdall_status status = self->child ? send_job(self, next, error) : HOLDALL_CRASHED;
    if (status == HOLDALL_CRASHED) { /* before the job began, so it is not to blame */
        end_process(self, true);
        status = replace_process(self, next, error);
        if (!self->child) return status;
        status = send_job(self, next, error);
    }
    return status != HOLDALL_OK ? status : receive_outcome(self, next, error);
}

static void serve_job(process_worker *self, job *next)
{
    if (next->kind == JOB_SETUP)
        self->setup = (job){.kind = JOB_SETUP,
                            .series = next->series,
                            .label = next->label,
                            .request = holdall_message_retain(next->request)};
    holdall_error error;
    holdall_status status = run_job(self, next, &error);
    if (status == HOLDALL_CRASHED) {
        end_process(self, true);
        next->is_prepared = false;
        error_set(&error, status, "the process of worker %d %s%s", worker_number(self->record), self->ending,
                  next->kind == JOB_SETUP ? "" : "; a new one takes its next job");
    }
    if (status != HOLDALL_OK) job_set_fault(next, &error);
    job_source *source = worker_source(self->record);
    source->finish(source, next);
    if (set_child(self, self->child)) end_process(self, true); /* it was stopped just as it answered */
}

void process_worker_serve(worker *record, const char *script, bool compact, bool copies_storages)
{
    process_worker self = {.record = record,
                           .script = script,
                           .compact = compact,
                           .copies_storages = copies_storages,
                           .lock = MUTEX_INITIALIZER};
    worker_set_interrupt(record, interrupt, &self);
    worker_sleep_at_once(record);
    job_source *source = worker_source(record);
    job *next;
    double series;
    for (job_event event; (event = source->take(source, INFINITY, &next, &series)) != EVENT_CLOSED;) {
        if (event == EVENT_JOB) serve_job(&self, next);
        if (event == EVENT_ROUTINE_DROPPED && self.child)
            frame_send(&self.jobs, (frame){.kind = FRAME_DROP, .series = series}, NULL, NULL);
    }
    if (self.child) {
        socket_shut(self.jobs.socket, false);
        end_process(&self, !socket_wait(self.jobs.socket, clock_now() + SECONDS_TO_EXIT));
    }
    worker_set_interrupt(record, NULL, NULL);
    job_empty(&self.setup);
    mutex_destroy(&self.lock);
}
