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

/* Returns false, and sets errno, for anything but a regular file. */
bool file_identify(int descriptor, file_identity *file);

static inline bool file_is_same(const file_identity *one, const file_identity *other)
{
    return one->device == other->device && one->inode == other->inode && one->size == other->size;
}

/* How many of `size` bytes to read or write in one call: macOS refuses 2 GiB. */
static inline size_t file_step(size_t size)
{
    const size_t most = 1 << 30;
    return size < most ? size : most;
}
