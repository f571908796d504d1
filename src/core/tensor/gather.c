#include "core/tensor/gather.h"

#include <string.h>

#include "core/compiler.h"

void gather_start(gather *stream, const void *first, size_t run_size, const gather_axis *axes, int rank)
{
    stream->run = run_size ? first : NULL;
    stream->run_size = run_size;
    stream->run_read = 0;
    stream->rank = 0;
    for (int i = rank - 1; i >= 0; i--) {
        if (axes[i].count == 1) continue;
        if (stream->rank == 0 && axes[i].pitch == (int64_t)stream->run_size) {
            stream->run_size *= (size_t)axes[i].count;
        } else {
            stream->axes[stream->rank] = axes[i];
            stream->indices[stream->rank++] = 0;
        }
    }
}

void gather_start_tensor(gather *stream, const holdall_tensor *tensor)
{
    if (holdall_tensor_count(tensor) == 0) {
        gather_start(stream, NULL, 0, NULL, 0);
        return;
    }
    const int64_t *shape = holdall_tensor_shape(tensor), *strides = holdall_tensor_strides(tensor);
    size_t element_size = holdall_dtype_size(holdall_tensor_dtype(tensor));
    int rank = holdall_tensor_rank(tensor);
    gather_axis axes[HOLDALL_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        axes[i] = (gather_axis){shape[i], shape[i] > 1 ? strides[i] * (int64_t)element_size : 0};
    gather_start(stream, holdall_tensor_data(tensor), element_size, axes, rank);
}

static void next_run(gather *stream)
{
    stream->run_read = 0;
    for (int i = 0; i < stream->rank; i++) {
        const gather_axis *axis = &stream->axes[i];
        if (++stream->indices[i] < axis->count) {
            stream->run += axis->pitch;
            return;
        }
        stream->indices[i] = 0;
        stream->run -= (axis->count - 1) * axis->pitch;
    }
    stream->run = NULL;
}

static ALWAYS_INLINE void copy_runs(uint8_t *out, const uint8_t *run, size_t size, int64_t pitch, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, run + (int64_t)i * pitch, size);
}

/* Reads the whole runs of the innermost axis that fit, of which there is at least one. */
static size_t read_whole_runs(gather *stream, uint8_t *out, size_t room)
{
    size_t size = stream->run_size, count = (size_t)(stream->axes[0].count - stream->indices[0]);
    int64_t pitch = stream->axes[0].pitch;
    if (count > room / size) count = room / size;
    switch (size) { /* a constant size turns each memcpy into one move */
    case 1: copy_runs(out, stream->run, 1, pitch, count); break;
    case 2: copy_runs(out, stream->run, 2, pitch, count); break;
    case 4: copy_runs(out, stream->run, 4, pitch, count); break;
    case 8: copy_runs(out, stream->run, 8, pitch, count); break;
    default: copy_runs(out, stream->run, size, pitch, count);
    }
    stream->indices[0] += (int64_t)count - 1;
    stream->run += ((int64_t)count - 1) * pitch;
    next_run(stream);
    return count * size;
}

static size_t read_within_run(gather *stream, uint8_t *out, size_t room)
{
    size_t size = stream->run_size - stream->run_read;
    if (size > room) size = room;
    memcpy(out, stream->run + stream->run_read, size);
    stream->run_read += size;
    if (stream->run_read == stream->run_size) next_run(stream);
    return size;
}

size_t gather_read(gather *stream, uint8_t *out, size_t room)
{
    size_t done = 0;
    while (done < room && stream->run) {
        if (stream->rank > 0 && stream->run_read == 0 && room - done >= stream->run_size)
            done += read_whole_runs(stream, out + done, room - done);
        else
            done += read_within_run(stream, out + done, room - done);
    }
    return done;
}
