#include "core/message/directory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/message/wire_reader.h"
#include "core/message/wire_writer.h"

enum {
    FIXED_FIELDS = 3, /* storage, dtype, offset */
    MAX_FIELDS = FIXED_FIELDS + 2 * HOLDALL_MAX_RANK,
    /* Upper bounds on the bookkeeping of one of each, the allocator's included. */
    STORAGE_COST = 384,
    TENSOR_COST = 128
};

void directory_free(directory *contents)
{
    buffer_free(&contents->storage_sizes);
    buffer_free(&contents->views);
    buffer_free(&contents->dimensions);
    contents->written_size = 0;
}

bool directory_add_view(directory *contents, directory_view view, const int64_t *shape, const int64_t *strides)
{
    size_t size = (size_t)view.rank * sizeof *shape;
    view.dimensions = BUFFER_COUNT(int64_t, &contents->dimensions);
    return buffer_append(&contents->dimensions, shape, size) && buffer_append(&contents->dimensions, strides, size) &&
           buffer_append(&contents->views, &view, sizeof view);
}

/* Writing */

static void write_view(uint8_t **cursor, const directory *contents, const directory_view *view)
{
    const int64_t *dimensions = directory_dimensions(contents, view);
    pack_array(cursor, FIXED_FIELDS + 2 * (size_t)view->rank);
    pack_uint64(cursor, view->storage);
    pack_uint64(cursor, view->dtype);
    pack_uint64(cursor, view->offset);
    for (int i = 0; i < 2 * view->rank; i++)
        pack_int64(cursor, dimensions[i]);
}

void directory_measure(directory *contents)
{
    uint8_t scratch[(1 + MAX_FIELDS) * WIRE_MAX_HEADER], *cursor = scratch;
    pack_array(&cursor, 2);
    pack_array(&cursor, directory_storage_count(contents));
    pack_array(&cursor, directory_view_count(contents));
    contents->written_size = (size_t)(cursor - scratch);
    for (size_t i = 0; i < directory_storage_count(contents); i++) {
        cursor = scratch;
        pack_uint64(&cursor, directory_storage_size(contents, i));
        contents->written_size += (size_t)(cursor - scratch);
    }
    for (size_t i = 0; i < directory_view_count(contents); i++) {
        directory_view *view = &BUFFER_ITEMS(directory_view, &contents->views)[i];
        cursor = scratch;
        write_view(&cursor, contents, view);
        view->written_size = (size_t)(cursor - scratch);
        contents->written_size += view->written_size;
    }
}

void directory_write(const directory *contents, uint8_t *bytes)
{
    pack_array(&bytes, 2);
    pack_array(&bytes, directory_storage_count(contents));
    for (size_t i = 0; i < directory_storage_count(contents); i++)
        pack_uint64(&bytes, directory_storage_size(contents, i));
    pack_array(&bytes, directory_view_count(contents));
    for (size_t i = 0; i < directory_view_count(contents); i++)
        write_view(&bytes, contents, &BUFFER_ITEMS(directory_view, &contents->views)[i]);
}

/* Reading */

typedef struct parser {
    wire_reader reader;
    const uint8_t *start, *entry; /* of the directory, and of what is being read */
    uint64_t origin;
    directory *contents;
    holdall_error *error;
} parser;

static holdall_status refuse(const parser *state, const char *fault)
{
    return error_set(state->error, HOLDALL_CORRUPT, "the directory of tensors has %s, at byte %" PRIu64, fault,
                     state->origin + (uint64_t)(state->entry - state->start));
}

static bool read_array(parser *state, uint32_t *count)
{
    wire_token token;
    state->entry = state->reader.at;
    if (wire_read(&state->reader, &token) != WIRE_ARRAY) return false;
    *count = token.count;
    return true;
}

static bool read_integer(parser *state, int64_t *integer)
{
    wire_token token;
    if (wire_read(&state->reader, &token) != WIRE_INTEGER) return false;
    *integer = token.integer;
    return true;
}

static holdall_status read_sizes(parser *state)
{
    uint32_t count;
    if (!read_array(state, &count)) return refuse(state, "no list of sizes");
    int64_t size, total = 0;
    for (uint32_t i = 0; i < count; i++) {
        state->entry = state->reader.at;
        if (!read_integer(state, &size) || size < 0 || __builtin_add_overflow(total, size, &total))
            return refuse(state, "an impossible size of a storage");
        if (!buffer_append(&state->contents->storage_sizes, &size, sizeof size)) return error_no_memory(state->error);
    }
    return HOLDALL_OK;
}

static holdall_status read_view(parser *state)
{
    uint32_t count;
    int64_t fields[MAX_FIELDS];
    if (!read_array(state, &count) || count < FIXED_FIELDS || count > MAX_FIELDS || (count - FIXED_FIELDS) % 2 != 0)
        return refuse(state, "a malformed view");
    for (uint32_t i = 0; i < count; i++)
        if (!read_integer(state, &fields[i])) return refuse(state, "a malformed view");
    if ((uint64_t)fields[0] >= directory_storage_count(state->contents)) return refuse(state, "a view of no storage");
    if ((uint64_t)fields[1] > HOLDALL_COMPLEX128) return refuse(state, "a view of an unknown dtype");

    directory_view view = {
        .storage = (size_t)fields[0],
        .dtype = (holdall_dtype)fields[1],
        .offset = (uint64_t)fields[2],
        .rank = (int)(count - FIXED_FIELDS) / 2,
        .written_size = (size_t)(state->reader.at - state->entry),
    };
    const int64_t *shape = fields + FIXED_FIELDS, *strides = shape + view.rank;
    return directory_add_view(state->contents, view, shape, strides) ? HOLDALL_OK : error_no_memory(state->error);
}

static holdall_status check_all_storages_are_viewed(parser *state)
{
    size_t unviewed = directory_storage_count(state->contents);
    if (unviewed == 0) return HOLDALL_OK;
    bool *viewed = calloc(unviewed, sizeof *viewed);
    if (!viewed) return error_no_memory(state->error);
    for (size_t i = 0; i < directory_view_count(state->contents); i++) {
        size_t storage = BUFFER_ITEMS(directory_view, &state->contents->views)[i].storage;
        unviewed -= !viewed[storage];
        viewed[storage] = true;
    }
    free(viewed);
    state->entry = state->start;
    return unviewed ? refuse(state, "a storage with no view") : HOLDALL_OK;
}

holdall_status directory_read(const uint8_t *bytes, size_t size, uint64_t origin, directory *contents,
                              holdall_error *error)
{
    parser state = {.start = bytes, .entry = bytes, .origin = origin, .contents = contents, .error = error};
    uint32_t count;
    if (size == 0) return refuse(&state, "no bytes");
    state.reader = wire_reader_start(bytes, size, 1);
    if (!read_array(&state, &count) || count != 2) return refuse(&state, "a malformed start");
    holdall_status status = read_sizes(&state);
    if (status != HOLDALL_OK) return status;
    if (!read_array(&state, &count)) return refuse(&state, "no list of views");
    for (uint32_t i = 0; i < count; i++)
        if ((status = read_view(&state)) != HOLDALL_OK) return status;
    state.entry = state.reader.at;
    if (state.reader.spare != 0) return refuse(&state, "trailing bytes");
    contents->written_size = size;
    return check_all_storages_are_viewed(&state);
}

/* Tensors */

holdall_status directory_charge(const directory *contents, bool with_elements, uint64_t *budget, holdall_error *error)
{
    uint64_t cost = directory_storage_count(contents) * STORAGE_COST + directory_view_count(contents) * TENSOR_COST +
                    contents->dimensions.size;
    for (size_t i = 0; with_elements && i < directory_storage_count(contents); i++)
        cost += directory_storage_size(contents, i);
    if (cost > *budget)
        return error_set(error, HOLDALL_TOO_LARGE,
                         "the tensors need %" PRIu64 " bytes, and max_bytes leaves %" PRIu64 "; raise it", cost,
                         *budget);
    *budget -= cost;
    return HOLDALL_OK;
}

static holdall_status make_views(const directory *contents, holdall_storage *const *storages, buffer *tensors,
                                 holdall_error *error)
{
    for (size_t i = 0; i < directory_view_count(contents); i++) {
        const directory_view *view = &BUFFER_ITEMS(directory_view, &contents->views)[i];
        const int64_t *shape = directory_dimensions(contents, view);
        holdall_tensor *tensor;
        holdall_error fault;
        holdall_status status = holdall_tensor_new_view(storages[view->storage], view->dtype, view->offset, view->rank,
                                                        shape, shape ? shape + view->rank : NULL, &tensor, &fault);
        if (status == HOLDALL_NO_MEMORY) return error_no_memory(error);
        if (status != HOLDALL_OK)
            return error_set(error, HOLDALL_CORRUPT, "view %zu of the directory: %s", i, error_detail(&fault));
        if (!buffer_append(tensors, &tensor, sizeof(holdall_tensor *))) {
            holdall_tensor_release(tensor);
            return error_no_memory(error);
        }
    }
    return HOLDALL_OK;
}

holdall_status directory_make_tensors(const directory *contents, directory_source source, void *context,
                                      buffer *tensors, holdall_error *error)
{
    size_t count = directory_storage_count(contents), made = 0;
    if (count == 0) return HOLDALL_OK;
    holdall_storage **storages = calloc(count, sizeof(holdall_storage *));
    if (!storages) return error_no_memory(error);
    holdall_status status = HOLDALL_OK;
    while (made < count && status == HOLDALL_OK) {
        status = source(context, made, directory_storage_size(contents, made), &storages[made], error);
        if (status == HOLDALL_OK) made++;
    }
    if (status == HOLDALL_OK) status = make_views(contents, storages, tensors, error);
    while (made > 0)
        holdall_storage_release(storages[--made]);
    free(storages);
    return status;
}

holdall_status directory_make_message(const directory *contents, directory_source source, void *context,
                                      const uint8_t *graph, size_t graph_size, holdall_message **message,
                                      holdall_error *error)
{
    buffer tensors = {0};
    holdall_status status = directory_make_tensors(contents, source, context, &tensors, error);
    message_parts parts = {.graph = graph,
                           .graph_size = graph_size,
                           .tensors = BUFFER_ITEMS(holdall_tensor *, &tensors),
                           .tensor_count = BUFFER_COUNT(holdall_tensor *, &tensors)};
    if (status == HOLDALL_OK) status = message_new(&parts, message, error);
    for (size_t i = 0; i < parts.tensor_count; i++)
        holdall_tensor_release(parts.tensors[i]);
    buffer_free(&tensors);
    return status;
}
