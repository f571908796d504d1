#include "core/remote/owner_line.h"

#include <math.h>
#include <stdio.h>

#include "core/error.h"
#include "core/os/child.h"
#include "core/os/clock.h"
#include "core/os/process.h"
#include "core/os/region.h"
#include "core/os/socket.h"
#include "core/remote/frame.h"

static const double SECONDS_BETWEEN_CHECKS = 1;

static line jobs, calls;
static int life;
static unsigned forks;
static job current;

/* Any thread may call, one at a time. A release needs no answer, and may come in the middle of a call. */
static mutex call_lock = MUTEX_INITIALIZER, write_lock = MUTEX_INITIALIZER;

/* Calls */

static holdall_status ask(frame *header, const holdall_message *given, holdall_message **returned, holdall_error *error)
{
    *returned = NULL;
    if (forks != process_fork_count())
        return error_set(error, HOLDALL_CLOSED, "a fork of a worker process has no channels");
    mutex_lock(&call_lock);
    holdall_status status = frame_send(&calls, *header, given, error);
    if (status == HOLDALL_OK) status = frame_receive(&calls, header, returned, error);
    mutex_unlock(&call_lock);
    if (status == HOLDALL_OK) region_set_receivers_count(header->region_count);
    return status;
}

static holdall_status open_channel(size_t capacity, uint64_t *number, holdall_error *error)
{
    frame header = {.kind = FRAME_OPEN, .number = capacity};
    holdall_message *none;
    holdall_status status = ask(&header, NULL, &none, error);
    *number = header.number;
    return status;
}

static holdall_status call_channel(uint64_t number, channel_call *call, holdall_error *error)
{
    frame header = {.kind = FRAME_CALL, .detail = call->operation, .number = number, .is_writable = true};
    holdall_message *returned;
    holdall_status status = ask(&header, call->operation == CHANNEL_SEND ? call->message : NULL, &returned, error);
    if (call->operation == CHANNEL_RECEIVE) call->message = returned;
    call->result = (channel_result)header.detail;
    call->count = header.number;
    return status;
}

static void release_channel(uint64_t number)
{
    frame_send(&calls, (frame){.kind = FRAME_RELEASE, .number = number}, NULL, NULL);
}

static holdall_status name_channel(void *context, channel *sent, uint64_t *number, holdall_error *error)
{
    (void)context, (void)error;
    *number = channel_identity(sent);
    return HOLDALL_OK;
}

static holdall_status find_channel(void *context, uint64_t number, channel **found, holdall_error *error)
{
    (void)context;
    return channel_adopt(number, found, error);
}

static holdall_message *read_notice(job_source *source)
{
    (void)source;
    holdall_message *notice;
    holdall_error error;
    ask(&(frame){.kind = FRAME_NOTICE}, NULL, &notice, &error);
    return notice;
}

/* Jobs */

static void finish(job_source *source, job *ended)
{
    (void)source;
    (void)fflush(stdout); /* the next job may be killed */
    frame header = {.kind = FRAME_OUTCOME, .flag = ended->is_prepared, .is_writable = true};
    holdall_error error;
    holdall_status status = ended->fault ? ended->fault->status : frame_send(&jobs, header, ended->outcome, &error);
    if (status != HOLDALL_OK) {
        frame_answer(&jobs, header, NULL, ended->fault ? ended->fault : &error);
    } else if (ended->outcome && message_contents(ended->outcome)->channel_count > 0) {
        holdall_message *none;
        frame_receive(&jobs, &header, &none, &error);
    }
    job_empty(ended);
}

static job_event take(job_source *source, double deadline, job **taken, double *series)
{
    for (;;) {
        if (!isinf(deadline) && !socket_wait(jobs.socket, deadline)) return EVENT_DEADLINE;
        frame header;
        holdall_message *message;
        holdall_error error;
        holdall_status status = frame_receive(&jobs, &header, &message, &error);
        if (status == HOLDALL_CRASHED) return EVENT_CLOSED;
        if (status == HOLDALL_OK) region_set_receivers_count(header.region_count);
        *series = header.series;
        if (header.kind == FRAME_DROP) return EVENT_ROUTINE_DROPPED;
        /* What is held may be for a job that the owner then could not send. */
        if (header.kind == FRAME_ROUTINE || header.series != current.series) job_empty(&current);
        current.series = header.series;
        if (status != HOLDALL_OK) job_set_fault(&current, &error);
        *(header.kind == FRAME_ROUTINE ? &current.routine : &current.request) = message;
        if (header.kind == FRAME_ROUTINE) continue;
        current.kind = (job_kind)header.detail;
        current.label = header.label;
        current.has_tensors = header.flag;
        current.is_prepared = false;
        *taken = &current;
        if (message && !current.fault) return EVENT_JOB;
        finish(source, &current);
    }
}

/* A fork of the owner may keep the line open, hence the look at the parent. */
static void *watch_owner(void *context)
{
    (void)context;
    while (!child_is_orphan()) {
        if (!socket_wait(life, clock_now() + SECONDS_BETWEEN_CHECKS)) continue;
        if (!socket_receive(life, NULL, 1)) break;
        channel_host_changed();
    }
    child_end_group();
}

holdall_status owner_line_open(bool compact, job_source **source, holdall_error *error)
{
    static const channel_host host = {open_channel, call_channel, release_channel};
    static job_source from_owner = {take, finish, read_notice};
    int sockets[CHILD_SOCKETS];
    if (life || !child_take_sockets(sockets))
        return error_set(error, HOLDALL_INVALID, "no pool has just started this process");
    jobs = (line){sockets[LINE_JOBS], compact, NULL, name_channel, find_channel, NULL};
    calls = (line){sockets[LINE_CALLS], compact, &write_lock, name_channel, find_channel, NULL};
    life = sockets[LINE_LIFE];
    forks = process_fork_count();
    channel_set_host(&host);
    thread_id watcher;
    const char *failure = thread_start(&watcher, watch_owner, NULL);
    if (failure) return error_set(error, HOLDALL_TOO_LARGE, "cannot start another thread: %s", failure);
    thread_release(watcher, false);
    *source = &from_owner;
    return HOLDALL_OK;
}
