/* Regular files, to read and to map. A function that returns a text returns null, or the reason for a failure. */
#pragma once

#include "holdall.h"

/* An open file as another process can find it, and tell it from any other. */
typedef struct file_identity {
    int descriptor;
    bool is_memfd;
    uint64_t device, inode, size;
} file_identity;

enum {
    FILE_PATH_SIZE = 4096
};

/* Opens a file that exists, and waits only for a lease on it. The caller closes `*descriptor`, also after a failure. */
const char *file_open(const char *path, bool is_writable, int *descriptor, uint64_t *size);

/* Gives the number of bytes that were read, which is less than `size` only at the file's end. */
const char *file_read(int descriptor, uint64_t offset, uint8_t *out, size_t size, size_t *done);

/* Leaves `*size` as it is if it cannot be told. */
void file_measure(int descriptor, uint64_t *size);

/* Turns read-ahead off. */
void file_expect_random_access(int descriptor);

bool file_is_absent_or_empty(const char *path);

/* The absolute path without links, or false. */
bool file_real_path(const char *path, char real[FILE_PATH_SIZE]);

/* Accepts -1. */
void file_close(int descriptor);

/* Whether a descriptor is one of that very file. */
bool file_is(int descriptor, const file_identity *file);

/* Opens a file that another process has open, for writing too if it is a memfd, and never waits. HOLDALL_EXPIRED, with
 * no message, says that the process no longer has it. The caller closes `*descriptor`. */
holdall_status file_open_of_process(uint64_t process, const file_identity *file, int *descriptor, holdall_error *error);
