/* A file that takes the place of the one at its path all at once, or not at all. Until then it has no name where the
 * file system allows that, but for the moment before it replaces another.
 * Each function that can fail returns null, or the reason. */
#pragma once

#include <limits.h>

#include "holdall.h"

typedef struct atomic_file {
    int folder, descriptor; /* -1 until they are open */
    uint64_t size_limit;
    char target[PATH_MAX]; /* relative to `folder` */
    char temporary[64];    /* likewise; empty while the file has no name, or has its own */
} atomic_file;

/* Follows symbolic links, and gives the new file the permissions of the one that it will replace. The caller closes
 * it, also after a failure, which discards it unless it was published. */
const char *atomic_file_create(atomic_file *file, const char *path);
void atomic_file_close(const atomic_file *file);

/* Keeps other writers that lock out, until it is closed. */
const char *atomic_file_lock(const atomic_file *file);

/* Opens and locks a file that was published, to read it and to write it further. The caller closes it in any case. */
const char *atomic_file_reopen(atomic_file *file, const char *path, uint64_t *size);

const char *atomic_file_truncate(const atomic_file *file, uint64_t size);
const char *atomic_file_write(const atomic_file *file, uint64_t offset, const uint8_t *bytes, size_t size);
const char *atomic_file_sync(const atomic_file *file);

/* Puts a file that was synced at its path. */
const char *atomic_file_publish(atomic_file *file);
