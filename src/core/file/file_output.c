#include "core/file/file_output.h"

#include <stdlib.h>
#include <string.h>

#include "core/os/atomic_file.h"
#include "core/tensor/gather.h"

enum {
    BUFFER_SIZE = 256 << 10
};

struct file_output {
    atomic_file file;
    uint64_t flushed;
    size_t buffered;
    progress work;
    uint8_t bytes[BUFFER_SIZE];
    char name[];
};

static holdall_status report(const file_output *output, const char *failure, holdall_error *error)
{
    return failure ? error_set(error, HOLDALL_IO, "cannot write %s: %s", output->name, failure) : HOLDALL_OK;
}

static holdall_status start(const char *path, const char *name, bool is_new, file_output **output, holdall_error *error)
{
    file_output *made = malloc(sizeof *made + strlen(name) + 1);
    if (!made) return error_no_memory(error);
    made->flushed = made->buffered = 0;
    made->work = (progress){0};
    memcpy(made->name, name, strlen(name) + 1);
    const char *failure =
        is_new ? atomic_file_create(&made->file, path) : atomic_file_reopen(&made->file, path, &made->flushed);
    holdall_status status = report(made, failure, error);
    if (status == HOLDALL_OK)
        *output = made;
    else
        file_output_free(made);
    return status;
}

holdall_status file_output_new(const char *path, const char *name, file_output **output, holdall_error *error)
{
    return start(path, name, true, output, error);
}

holdall_status file_output_reopen(const char *path, const char *name, file_output **output, file_input *present,
                                  holdall_error *error)
{
    holdall_status status = start(path, name, false, output, error);
    if (status == HOLDALL_OK)
        *present = (file_input){.name = name, .size = (*output)->flushed, .descriptor = (*output)->file.descriptor};
    return status;
}

holdall_status file_output_lock(file_output *output, holdall_error *error)
{
    return report(output, atomic_file_lock(&output->file), error);
}

void file_output_free(file_output *output)
{
    if (!output) return;
    atomic_file_close(&output->file);
    free(output);
}

progress *file_output_progress(file_output *output)
{
    return &output->work;
}

uint64_t file_output_size(const file_output *output)
{
    return output->flushed + output->buffered;
}

static holdall_status flush(file_output *output, holdall_error *error)
{
    size_t size = output->buffered;
    const char *failure = atomic_file_write(&output->file, output->flushed, output->bytes, size);
    if (failure) return report(output, failure, error);
    output->flushed += size;
    output->buffered = 0;
    return progress_add(&output->work, size, error);
}

/* Returns the number of bytes put in `out`, which is less than `room` only at the stream's end. */
typedef size_t (*stream_reader)(void *stream, uint8_t *out, size_t room);

static holdall_status drain(file_output *output, stream_reader source, void *stream, checksum *sum,
                            holdall_error *error)
{
    for (;;) {
        uint8_t *space = output->bytes + output->buffered;
        size_t size = source(stream, space, BUFFER_SIZE - output->buffered);
        if (sum) checksum_add(sum, space, size);
        output->buffered += size;
        if (output->buffered < BUFFER_SIZE) return HOLDALL_OK;
        holdall_status status = flush(output, error);
        if (status != HOLDALL_OK) return status;
    }
}

static size_t read_gathered(void *stream, uint8_t *out, size_t room)
{
    return gather_read(stream, out, room);
}

holdall_status file_output_write(file_output *output, const void *bytes, size_t size, holdall_error *error)
{
    gather stream;
    gather_start(&stream, bytes, size, NULL, 0);
    return drain(output, read_gathered, &stream, NULL, error);
}

holdall_status file_output_write_tensor(file_output *output, const holdall_tensor *tensor, checksum *sum,
                                        holdall_error *error)
{
    gather stream;
    gather_start_tensor(&stream, tensor);
    return drain(output, read_gathered, &stream, sum, error);
}

static size_t read_planned(void *stream, uint8_t *out, size_t room)
{
    return copy_plan_stream_read(stream, out, room);
}

holdall_status file_output_write_planned(file_output *output, const copy_plan *plan, size_t storage, checksum *sum,
                                         holdall_error *error)
{
    copy_plan_stream stream;
    copy_plan_stream_start(&stream, plan, storage);
    return drain(output, read_planned, &stream, sum, error);
}

holdall_status file_output_rewrite(file_output *output, uint64_t offset, const void *bytes, size_t size,
                                   holdall_error *error)
{
    holdall_status status = flush(output, error);
    return status == HOLDALL_OK ? report(output, atomic_file_write(&output->file, offset, bytes, size), error) : status;
}

holdall_status file_output_move_end(file_output *output, uint64_t end, holdall_error *error)
{
    holdall_status status = flush(output, error);
    if (status == HOLDALL_OK && end < output->flushed)
        status = report(output, atomic_file_truncate(&output->file, end), error);
    if (status == HOLDALL_OK) output->flushed = end;
    return status;
}

holdall_status file_output_sync(file_output *output, holdall_error *error)
{
    holdall_status status = flush(output, error);
    return status == HOLDALL_OK ? report(output, atomic_file_sync(&output->file), error) : status;
}

holdall_status file_output_publish(file_output *output, holdall_error *error)
{
    holdall_status status = file_output_sync(output, error);
    return status == HOLDALL_OK ? report(output, atomic_file_publish(&output->file), error) : status;
}
