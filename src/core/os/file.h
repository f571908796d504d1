/* Regular files, to read and to map. A function that returns a text returns null, or the reason for a failure. */
#pragma once

#include "holdall.h"

/* An open file as another process can find it, and tell it from any other. */
typedef struct file_identity {
    int descriptor;
    bool is_memfd;
    uint64_t device, inode, size;
} file_identity;

/* Opens a file for reading, and never waits. The caller closes `*descriptor`, also after a failure. */
const char *file_open(const char *path, int *descriptor, uint64_t *size);

/* Gives the number of bytes that were read, which is less than `size` only at the file's end. */
const char *file_read(int descriptor, uint64_t offset, uint8_t *out, size_t size, size_t *done);

/* Accepts -1. */
void file_close(int descriptor);

/* Whether a descriptor is one of that very file. */
bool file_is(int descriptor, const file_identity *file);

/* Opens a file that another process has open, for writing too if it is a memfd, and never waits. HOLDALL_EXPIRED, with
 * no message, says that the process no longer has it. The caller closes `*descriptor`. */
holdall_status file_open_of_process(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error);
