/* What a pool's owner and a worker process say to each other, over three sockets.
 *
 *     LINE_JOBS   owner: [ROUTINE] JOB      worker: OUTCOME      owner, if that has channels: TAKEN
 *                 owner: DROP               and the end of the stream, to close
 *     LINE_CALLS  worker: OPEN, CALL or NOTICE      owner: the same kind, as the answer
 *                 worker: RELEASE
 *     LINE_LIFE   owner: a byte when a channel has changed; the end of the stream kills the worker
 *
 * A frame is a header, and then an error's text, or a message: its graph, or with tensors a private shared message; the
 * numbers of its channels; and one descriptor for each run of storages in one file. Both ends are on one machine. */
#pragma once

#include "core/message/channel.h"

enum {
    LINE_JOBS,
    LINE_CALLS,
    LINE_LIFE
};

typedef enum frame_kind {
    FRAME_ROUTINE,
    FRAME_JOB,     /* detail: its job_kind */
    FRAME_OUTCOME, /* flag: is_prepared */
    FRAME_TAKEN,   /* the worker may now release those channels, which it tells on the other line */
    FRAME_DROP,    /* of the routine of a series */
    FRAME_OPEN,    /* number: the capacity; in the answer, the channel's */
    FRAME_CALL,    /* detail: a channel_operation; in the answer a channel_result, and the count as the number */
    FRAME_NOTICE,
    FRAME_RELEASE
} frame_kind;

typedef struct frame {
    uint32_t kind, detail;
    uint64_t number;
    double series, label;
    uint16_t flag;        /* of a job: has_tensors */
    uint16_t is_writable; /* the copies of storages in its message */
    uint32_t status;      /* not HOLDALL_OK if it brings an error */
    /* frame_send sets the rest. */
    uint64_t size, channel_count;
    uint64_t region_count; /* all that the sender has */
    uint32_t descriptor_count, has_tensors;
} frame;

typedef struct line {
    int socket;
    bool compact;
    mutex *write_lock; /* or null */
    /* Each channel crosses as a number, which the receiver makes a reference of. */
    holdall_status (*name_channel)(void *context, channel *sent, uint64_t *number, holdall_error *error);
    holdall_status (*find_channel)(void *context, uint64_t number, channel **found, holdall_error *error);
    void *context;
} line;

/* Each gives HOLDALL_CRASHED if the other end is gone. After any other failure the line is still good. */

/* `message` may be null. If it cannot be sent, nothing is. */
holdall_status frame_send(const line *to, frame header, const holdall_message *message, holdall_error *error);

/* Sends the message; or the fault, if that is not null; or else the reason why the message cannot be sent. */
holdall_status frame_answer(const line *to, frame header, const holdall_message *message, const holdall_error *fault);

/* Fills the header, also if it fails with the frame's error. The caller releases `*message`, which may be null. */
holdall_status frame_receive(const line *from, frame *header, holdall_message **message, holdall_error *error);
