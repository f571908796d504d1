/* Writes an atomic_file through a buffer, with checksums and progress. */
#pragma once

#include "core/checksum.h"
#include "core/file/file_input.h"
#include "core/message/copy_plan.h"

typedef struct file_output file_output;

/* `name` is for errors, and is copied. The caller frees `*output`, which is all that is left to do after a failure. */
holdall_status file_output_new(const char *path, const char *name, file_output **output, holdall_error *error);

/* Goes on with a file that was published, which it locks. `*present` lends its bytes, and must not be closed. */
holdall_status file_output_reopen(const char *path, const char *name, file_output **output, file_input *present,
                                  holdall_error *error);

/* Makes file_output_reopen fail for others, until this output is freed. */
holdall_status file_output_lock(file_output *output, holdall_error *error);

/* Discards the file, unless it was published. Accepts null. */
void file_output_free(file_output *output);

progress *file_output_progress(file_output *output);

/* The number of bytes appended so far. */
uint64_t file_output_size(const file_output *output);

/* Appends bytes. */
holdall_status file_output_write(file_output *output, const void *bytes, size_t size, holdall_error *error);

/* Appends one storage of a plan, and adds it to `sum` unless that is null. The sum is of the very bytes that are
 * written, whatever another thread does to their source. */
holdall_status file_output_write_planned(file_output *output, const copy_plan *plan, size_t storage, checksum *sum,
                                         holdall_error *error);

/* The same for a tensor's elements, in row-major order. */
holdall_status file_output_write_tensor(file_output *output, const holdall_tensor *tensor, checksum *sum,
                                        holdall_error *error);

/* Cuts the file short, or leaves a gap of zeros before what is appended next. */
holdall_status file_output_move_end(file_output *output, uint64_t end, holdall_error *error);

/* Replaces bytes that were appended. */
holdall_status file_output_rewrite(file_output *output, uint64_t offset, const void *bytes, size_t size,
                                   holdall_error *error);

/* Returns once all that was written is on the disk. */
holdall_status file_output_sync(file_output *output, holdall_error *error);

/* Syncs the file and puts it at its path, once. It may be written further, but that is no longer atomic. */
holdall_status file_output_publish(file_output *output, holdall_error *error);
