#include "core/message/copy_plan.h"

#include <stdlib.h>

#include "core/collections/identity_map.h"
#include "core/error.h"
#include "core/message/compaction.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"

typedef struct planned_storage {
    holdall_storage *source;
    size_t first_piece, end_piece;
} planned_storage;

struct copy_plan {
    directory contents;
    compaction parts;
    buffer storages; /* planned_storage */
    uint64_t storage_bytes;
};

/* A tensor's index, with that of the first view of its storage. */
typedef struct member {
    size_t key;
    size_t index;
} member;

typedef struct planner {
    copy_plan *plan;
    holdall_tensor *const *tensors;
    bool compact;
    buffer views; /* compaction_view, for the storage in hand */
} planner;

static int by_key_then_index(const void *a, const void *b)
{
    const member *first = a, *second = b;
    if (first->key != second->key) return first->key < second->key ? -1 : 1;
    return (first->index > second->index) - (first->index < second->index);
}

static size_t count_alike(const member *members, size_t count)
{
    size_t alike = 1;
    while (alike < count && members[alike].key == members[0].key)
        alike++;
    return alike;
}

/* Brings each storage's views together, in the order of its first view: addresses must not show in the result. */
static bool group_by_storage(member *members, holdall_tensor *const *tensors, size_t count)
{
    identity_map firsts = {0};
    size_t done = 0;
    for (; done < count && identity_map_reserve(&firsts); done++) {
        uintptr_t storage = (uintptr_t)holdall_tensor_storage(tensors[done]);
        identity_entry *first = identity_map_find(&firsts, storage);
        if (!identity_map_holds(&firsts, first)) identity_map_fill(&firsts, first, storage, (uint32_t)done);
        members[done] = (member){first->number, done};
    }
    if (firsts.count < done) qsort(members, done, sizeof *members, by_key_then_index);
    identity_map_free(&firsts);
    return done == count;
}

static bool list_views(directory *contents, const message_parts *parts)
{
    for (size_t i = 0; i < parts->tensor_count; i++) {
        const holdall_tensor *tensor = parts->tensors[i];
        directory_view view = {
            .offset = holdall_tensor_offset(tensor),
            .dtype = holdall_tensor_dtype(tensor),
            .rank = holdall_tensor_rank(tensor),
        };
        if (!directory_add_view(contents, view, holdall_tensor_shape(tensor), holdall_tensor_strides(tensor)))
            return false;
    }
    return true;
}

static directory_view *entry_of(const copy_plan *plan, const member *view)
{
    return &BUFFER_ITEMS(directory_view, &plan->contents.views)[view->index];
}

static bool compact_storage(planner *state, const member *members, size_t count, uint64_t *size)
{
    directory *contents = &state->plan->contents;
    state->views.size = 0;
    for (size_t i = 0; i < count; i++) {
        directory_view *entry = entry_of(state->plan, &members[i]);
        compaction_view view = {.tensor = state->tensors[members[i].index], .offset = &entry->offset};
        entry->offset = 0;
        if (holdall_tensor_count(view.tensor) == 0) continue;
        if (entry->rank > 0) view.strides = directory_dimensions(contents, entry) + entry->rank;
        if (!buffer_append(&state->views, &view, sizeof view)) return false;
    }
    *size = 0;
    return state->views.size == 0 || compaction_add(&state->plan->parts, BUFFER_ITEMS(compaction_view, &state->views),
                                                    BUFFER_COUNT(compaction_view, &state->views), size);
}

/* Most tensors do, and leave nothing to compact. */
static bool fills_storage(const holdall_tensor *tensor, uint64_t storage_size)
{
    return storage_size > 0 && tensor_is_contiguous(tensor) &&
           (uint64_t)holdall_tensor_count(tensor) * holdall_dtype_size(holdall_tensor_dtype(tensor)) == storage_size;
}

static bool plan_storage(planner *state, const member *members, size_t count)
{
    copy_plan *plan = state->plan;
    planned_storage storage = {
        .source = holdall_tensor_storage(state->tensors[members->index]),
        .first_piece = BUFFER_COUNT(compaction_piece, &plan->parts.pieces),
    };
    for (size_t i = 0; i < count; i++)
        entry_of(plan, &members[i])->storage = directory_storage_count(&plan->contents);
    uint64_t size = holdall_storage_size(storage.source);
    bool is_whole = !state->compact || (count == 1 && fills_storage(state->tensors[members->index], size));
    if (!(is_whole ? compaction_add_whole(&plan->parts, size) : compact_storage(state, members, count, &size)))
        return false;
    storage.end_piece = BUFFER_COUNT(compaction_piece, &plan->parts.pieces);
    plan->storage_bytes += size;
    return buffer_append(&plan->storages, &storage, sizeof storage) &&
           buffer_append(&plan->contents.storage_sizes, &size, sizeof size);
}

static bool plan_storages(copy_plan *plan, const message_parts *parts, bool compact)
{
    size_t count = parts->tensor_count;
    if (count == 0) return true;
    member *members = malloc(count * sizeof *members);
    if (!members) return false;
    planner state = {.plan = plan, .tensors = parts->tensors, .compact = compact};
    bool planned = group_by_storage(members, parts->tensors, count);
    for (size_t first = 0, alike; first < count && planned; first += alike) {
        alike = count_alike(members + first, count - first);
        planned = plan_storage(&state, members + first, alike);
    }
    buffer_free(&state.views);
    free(members);
    return planned;
}

holdall_status copy_plan_new(const message_parts *parts, bool compact, copy_plan **plan, holdall_error *error)
{
    copy_plan *made = calloc(1, sizeof *made);
    if (!made || !list_views(&made->contents, parts) || !plan_storages(made, parts, compact)) {
        copy_plan_free(made);
        return error_no_memory(error);
    }
    directory_measure(&made->contents);
    *plan = made;
    return HOLDALL_OK;
}

void copy_plan_free(copy_plan *plan)
{
    if (!plan) return;
    directory_free(&plan->contents);
    buffer_free(&plan->parts.pieces);
    buffer_free(&plan->parts.axes);
    buffer_free(&plan->storages);
    free(plan);
}

const directory *copy_plan_directory(const copy_plan *plan)
{
    return &plan->contents;
}

static const planned_storage *storage_at(const copy_plan *plan, size_t index)
{
    return &BUFFER_ITEMS(const planned_storage, &plan->storages)[index];
}

holdall_storage *copy_plan_source(const copy_plan *plan, size_t storage)
{
    return storage_at(plan, storage)->source;
}

uint64_t copy_plan_storage_bytes(const copy_plan *plan)
{
    return plan->storage_bytes;
}

/* Copying */

void copy_plan_stream_start(copy_plan_stream *stream, const copy_plan *plan, size_t storage)
{
    stream->plan = plan;
    stream->storage = storage;
    stream->next_piece = storage_at(plan, storage)->first_piece;
    stream->padding = 0;
    gather_start(&stream->piece, NULL, 0, NULL, 0);
}

static bool start_next_piece(copy_plan_stream *stream)
{
    const compaction *parts = &stream->plan->parts;
    const planned_storage *storage = storage_at(stream->plan, stream->storage);
    if (stream->next_piece == storage->end_piece) return false;
    const compaction_piece *piece = &BUFFER_ITEMS(const compaction_piece, &parts->pieces)[stream->next_piece++];
    if (piece->run_size == 0) return true; /* an empty storage may have no address */
    const gather_axis *axes = piece->rank ? BUFFER_ITEMS(const gather_axis, &parts->axes) + piece->first_axis : NULL;
    const uint8_t *source = holdall_storage_data(storage->source);
    gather_start(&stream->piece, source + piece->source, piece->run_size, axes, piece->rank);
    stream->padding = piece->padding;
    return true;
}

size_t copy_plan_stream_read(copy_plan_stream *stream, uint8_t *out, size_t room)
{
    size_t done = 0;
    do {
        for (; stream->padding > 0 && done < room; stream->padding--)
            out[done++] = 0;
        done += gather_read(&stream->piece, out + done, room - done);
    } while (done < room && start_next_piece(stream));
    return done;
}

void copy_plan_write(const copy_plan *plan, size_t storage, uint8_t *out)
{
    size_t size = directory_storage_size(&plan->contents, storage);
    if (size == 0) return;
    copy_plan_stream stream;
    copy_plan_stream_start(&stream, plan, storage);
    copy_plan_stream_read(&stream, out, size);
}

holdall_status copy_plan_make_storage(void *plan, size_t index, uint64_t size, holdall_storage **storage,
                                      holdall_error *error)
{
    holdall_status status = storage_new_uninitialised(size, storage, error);
    if (status == HOLDALL_OK) copy_plan_write(plan, index, holdall_storage_data(*storage));
    return status;
}

holdall_status message_copy(holdall_message *original, bool compact, holdall_message **copy, holdall_error *error)
{
    const message_parts *parts = message_contents(original);
    if (parts->tensor_count == 0) {
        *copy = holdall_message_retain(original);
        return HOLDALL_OK;
    }
    copy_plan *plan = NULL;
    holdall_status status = copy_plan_new(parts, compact, &plan, error);
    if (!plan) return status;
    status = directory_make_message(copy_plan_directory(plan), copy_plan_make_storage, plan, parts->graph,
                                    parts->graph_size, copy, error);
    copy_plan_free(plan);
    return status != HOLDALL_OK ? status : message_add_channels(copy, parts->channels, parts->channel_count, error);
}
