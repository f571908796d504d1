#include "core/file/appender.h"

#include <stdlib.h>

#include "core/file/container.h"
#include "core/message/wire_writer.h"
#include "core/tensor/tensor.h"

struct appender {
    file_output *output;
    checksum *sum;
    holdall_dtype dtype;
    int rank;
    int64_t shape[HOLDALL_MAX_RANK]; /* the first size counts the rows so far */
};

holdall_status appender_new(const char *path, const char *name, holdall_dtype dtype, int row_rank,
                            const int64_t *row_shape, appender **rows, holdall_error *error)
{
    size_t row_size;
    holdall_status status = tensor_measure(dtype, row_rank, row_shape, &row_size, error);
    if (status != HOLDALL_OK) return status;
    if (row_rank == HOLDALL_MAX_RANK)
        return error_set(error, HOLDALL_INVALID, "a row has at most %d dimensions", HOLDALL_MAX_RANK - 1);
    appender *made = malloc(sizeof *made);
    if (!made) return error_no_memory(error);
    *made = (appender){.sum = checksum_new(), .dtype = dtype, .rank = row_rank + 1};
    for (int i = 0; i < row_rank; i++)
        made->shape[i + 1] = row_shape[i];
    status = made->sum ? file_output_new(path, name, &made->output, error) : error_no_memory(error);
    if (status == HOLDALL_OK) status = container_begin(made->output, error);
    if (status == HOLDALL_OK) status = file_output_publish(made->output, error);
    if (status == HOLDALL_OK)
        *rows = made;
    else
        appender_free(made);
    return status;
}

void appender_free(appender *rows)
{
    if (!rows) return;
    file_output_free(rows->output);
    checksum_free(rows->sum);
    free(rows);
}

/* Returns -1 for a tensor that is neither a row nor a batch of them. */
static int64_t rows_in(const appender *rows, const holdall_tensor *tensor)
{
    const int64_t *shape = holdall_tensor_shape(tensor);
    int row_rank = rows->rank - 1, extra = holdall_tensor_rank(tensor) - row_rank;
    if (holdall_tensor_dtype(tensor) != rows->dtype || extra < 0 || extra > 1) return -1;
    for (int i = 0; i < row_rank; i++)
        if (shape[extra + i] != rows->shape[1 + i]) return -1;
    return extra ? shape[0] : 1;
}

static COLD holdall_status refuse_tensor(const appender *rows, const holdall_tensor *tensor, holdall_error *error)
{
    char wanted[SHAPE_TEXT_SIZE], given[SHAPE_TEXT_SIZE];
    return error_set(error, HOLDALL_INVALID, "a row %s[%s] or a batch of them expected, got %s[%s]",
                     holdall_dtype_name(rows->dtype), tensor_shape_text(rows->rank - 1, rows->shape + 1, wanted),
                     holdall_dtype_name(holdall_tensor_dtype(tensor)),
                     tensor_shape_text(holdall_tensor_rank(tensor), holdall_tensor_shape(tensor), given));
}

holdall_status appender_add(appender *rows, const holdall_tensor *tensor, holdall_error *error)
{
    int64_t count = rows_in(rows, tensor);
    if (count < 0) return refuse_tensor(rows, tensor, error);
    size_t size;
    rows->shape[0] += count;
    if (tensor_measure(rows->dtype, rows->rank, rows->shape, &size, NULL) != HOLDALL_OK) {
        rows->shape[0] -= count;
        return error_set(error, HOLDALL_INVALID, "no tensor can have so many rows");
    }
    return file_output_write_tensor(rows->output, tensor, rows->sum, error);
}

static bool list_tensor(const appender *rows, directory *contents)
{
    int64_t strides[HOLDALL_MAX_RANK], stride = 1;
    for (int i = rows->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        if (rows->shape[i] > 0) stride *= rows->shape[i];
    }
    uint64_t size = file_output_size(rows->output) - CONTAINER_HEADER_SIZE;
    directory_view view = {.dtype = rows->dtype, .rank = rows->rank};
    if (!buffer_append(&contents->storage_sizes, &size, sizeof size) ||
        !directory_add_view(contents, view, rows->shape, strides))
        return false;
    directory_measure(contents);
    return true;
}

holdall_status appender_close(appender *rows, holdall_error *error)
{
    uint8_t graph[WIRE_MAX_HEADER], *graph_end = graph, header[CONTAINER_HEADER_SIZE];
    wire_write_mark(&graph_end, WIRE_TENSOR, 0);
    uint64_t sum = checksum_finish(rows->sum);
    directory contents = {0};
    container_index index = {&contents, graph, (size_t)(graph_end - graph), &sum};

    holdall_status status = list_tensor(rows, &contents) ? container_pad(rows->output, error) : error_no_memory(error);
    if (status == HOLDALL_OK) status = container_write_index(rows->output, &index, header, error);
    /* The header must not reach the disk before what it vouches for. */
    if (status == HOLDALL_OK) status = file_output_sync(rows->output, error);
    if (status == HOLDALL_OK) status = file_output_rewrite(rows->output, 0, header, sizeof header, error);
    if (status == HOLDALL_OK) status = file_output_sync(rows->output, error);
    directory_free(&contents);
    return status;
}
