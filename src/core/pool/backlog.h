/* The bounded queue of a pool's waiting jobs. It has a lane that all workers take from, and each worker's inbox is
 * another. Unlike a channel it gives up a job from the middle, and weighs what it holds. Its user does the locking. */
#pragma once

#include <stdatomic.h>

#include "core/pool/job.h"

enum {
    REMEMBERED_STORAGES = 256
};

typedef struct lane {
    job *first, *last;
} lane;

/* A backlog is full when `jobs` wait, or when at least `light_jobs` wait and hold more than `bytes`. */
typedef struct backlog_limits {
    size_t jobs;
    size_t light_jobs;
    size_t bytes;
} backlog_limits;

/* `weighed` keeps the fields above it, which every job reads, out of the cache lines that every job writes. */
typedef struct backlog {
    backlog_limits limits;
    uint64_t weighed[REMEMBERED_STORAGES];
    lane common;
    atomic_size_t count; /* may be read without the lock */
    size_t bytes;
} backlog;

/* The memory that a message adds. A storage that passed through lately, like the dataset that every job captures, adds
 * none. */
size_t backlog_weigh(backlog *self, const holdall_message *message);

/* Never refuses: whoever wants the bound asks first. */
void backlog_add(backlog *self, lane *into, job *added);
void backlog_remove(backlog *self, lane *from, job *left);

/* Whether it is under its limits, each divided by `divisor`. */
bool backlog_is_under(const backlog *self, size_t divisor);
