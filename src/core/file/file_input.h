/* A file to read at any offset, or bytes in memory that stand in for one. */
#pragma once

#include "core/checksum.h"
#include "core/file/progress.h"

typedef struct file_input {
    const char *path, *name; /* borrowed; the name is for errors */
    uint64_t size;
    progress work;
    int descriptor;       /* -1 for memory, and once closed */
    const uint8_t *bytes; /* borrowed; null for a file */
    holdall_storage *mapping;
    bool is_random;
} file_input;

/* Opens a regular file. The caller closes `*input`, also after a failure. */
holdall_status file_input_open(const char *path, const char *name, file_input *input, holdall_error *error);

/* Needs no closing. */
file_input file_input_of_bytes(const void *bytes, size_t size, const char *name);

/* Turns read-ahead off, also for what is mapped from now on. */
void file_input_expect_random_access(file_input *input);

/* May be called twice. Storages outlive their input. */
void file_input_close(file_input *input);

/* HOLDALL_CORRUPT, "cut short", unless the input has these bytes. Each function below checks this first. */
holdall_status file_input_require(const file_input *input, uint64_t offset, uint64_t size, holdall_error *error);

/* Copies bytes to `out`, and adds them to `sum` unless that is null. */
holdall_status file_input_read(file_input *input, uint64_t offset, size_t size, void *out, checksum *sum,
                               holdall_error *error);

/* The same, but keeps no byte. */
holdall_status file_input_scan(file_input *input, uint64_t offset, uint64_t size, checksum *sum, holdall_error *error);

/* The same, into a new storage, which the caller releases. */
holdall_status file_input_load(file_input *input, uint64_t offset, uint64_t size, checksum *sum,
                               holdall_storage **storage, holdall_error *error);

/* Gives a read-only storage on the one mapping of the whole file, for the caller to release. Not for memory. */
holdall_status file_input_map(file_input *input, uint64_t offset, uint64_t size, holdall_storage **storage,
                              holdall_error *error);
