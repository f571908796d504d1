#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/handle/shared_message.h"
#include "core/message/copy_plan.h"

/* Storages that a peer maps stay whole, and the others may be compacted, so each group has a plan of its own. */
typedef enum group {
    MAPPED,
    COPIED,
    GROUPS
} group;

typedef struct packing {
    const message_parts *parts;
    buffer groups;          /* a byte for each tensor */
    buffer tensors[GROUPS]; /* holdall_tensor pointers */
    copy_plan *plans[GROUPS];
    directory contents; /* the storages of one group, then of the other */
} packing;

static void packing_free(packing *state)
{
    buffer_free(&state->groups);
    for (int i = 0; i < GROUPS; i++) {
        buffer_free(&state->tensors[i]);
        copy_plan_free(state->plans[i]);
    }
    directory_free(&state->contents);
}

static holdall_status sort_tensors(packing *state, holdall_error *error)
{
    for (size_t i = 0; i < state->parts->tensor_count; i++) {
        holdall_tensor *tensor = state->parts->tensors[i];
        storage_backing backing;
        holdall_error fault;
        holdall_status status = storage_find_backing(holdall_tensor_storage(tensor), &backing, &fault);
        if (status != HOLDALL_OK && status != HOLDALL_UNSENDABLE)
            return error_set(error, status, "%s", error_detail(&fault));
        uint8_t which = status == HOLDALL_OK ? MAPPED : COPIED;
        if (!buffer_append(&state->groups, &which, 1) ||
            !buffer_append(&state->tensors[which], &tensor, sizeof(holdall_tensor *)))
            return error_no_memory(error);
    }
    return HOLDALL_OK;
}

static holdall_status plan_group(packing *state, group which, bool compact, holdall_error *error)
{
    const buffer *tensors = &state->tensors[which];
    message_parts parts = {.tensors = BUFFER_ITEMS(holdall_tensor *, tensors),
                           .tensor_count = BUFFER_COUNT(holdall_tensor *, tensors)};
    return copy_plan_new(&parts, compact, &state->plans[which], error);
}

static size_t storage_count(const packing *state, group which)
{
    return directory_storage_count(copy_plan_directory(state->plans[which]));
}

static bool merge_directories(packing *state)
{
    for (int i = 0; i < GROUPS; i++) {
        const buffer *sizes = &copy_plan_directory(state->plans[i])->storage_sizes;
        if (sizes->size > 0 && !buffer_append(&state->contents.storage_sizes, sizes->data, sizes->size)) return false;
    }
    size_t next_view[GROUPS] = {0};
    for (size_t i = 0; i < state->groups.size; i++) {
        group which = state->groups.data[i];
        const directory *source = copy_plan_directory(state->plans[which]);
        directory_view view = BUFFER_ITEMS(directory_view, &source->views)[next_view[which]++];
        const int64_t *shape = directory_dimensions(source, &view);
        if (which == COPIED) view.storage += storage_count(state, MAPPED);
        if (!directory_add_view(&state->contents, view, shape, shape ? shape + view.rank : NULL)) return false;
    }
    directory_measure(&state->contents);
    return true;
}

static holdall_status plan_shared_message(packing *state, bool compact, uint64_t max_bytes, holdall_error *error)
{
    holdall_status status = sort_tensors(state, error);
    if (status == HOLDALL_OK) status = plan_group(state, MAPPED, false, error);
    if (status == HOLDALL_OK) status = plan_group(state, COPIED, compact, error);
    if (status != HOLDALL_OK) return status;
    uint64_t copied = state->parts->graph_size + copy_plan_storage_bytes(state->plans[COPIED]);
    if (copied > max_bytes)
        return error_set(error, HOLDALL_TOO_LARGE, "%" PRIu64 " bytes to copy, and max_bytes is %" PRIu64, copied,
                         max_bytes);
    return merge_directories(state) ? HOLDALL_OK : error_no_memory(error);
}

static size_t aligned(size_t offset)
{
    return offset + -offset % STORAGE_ALIGNMENT;
}

static size_t directory_offset(const packing *state)
{
    return sizeof(shared_message_header) + directory_storage_count(&state->contents) * sizeof(shared_message_place);
}

static size_t graph_offset(const packing *state)
{
    return directory_offset(state) + state->contents.written_size;
}

static size_t snapshot_size(const packing *state, size_t index)
{
    return directory_storage_size(copy_plan_directory(state->plans[COPIED]), index);
}

static size_t total_size(const packing *state)
{
    size_t size = graph_offset(state) + state->parts->graph_size;
    for (size_t i = 0; i < storage_count(state, COPIED); i++)
        size = aligned(size) + snapshot_size(state, i);
    return size;
}

static shared_message_place place_of(const holdall_storage *storage)
{
    storage_backing at;
    storage_find_backing(storage, &at, NULL); /* it found one before, and that stays while the storage lives */
    return (shared_message_place){at.kind,     (uint64_t)at.descriptor, at.device, at.inode, at.file_size, at.offset,
                                  at.read_only};
}

static void write_shared_message(const packing *state, uint8_t *bytes)
{
    shared_message_header *header = (void *)bytes;
    header->version = SHARED_MESSAGE_VERSION;
    header->place_count = directory_storage_count(&state->contents);
    header->directory_size = state->contents.written_size;
    header->graph_size = state->parts->graph_size;
    directory_write(&state->contents, bytes + directory_offset(state));
    memcpy(bytes + graph_offset(state), state->parts->graph, state->parts->graph_size);

    shared_message_place *place = (void *)(header + 1);
    for (size_t i = 0; i < storage_count(state, MAPPED); i++)
        *place++ = place_of(copy_plan_source(state->plans[MAPPED], i));
    size_t end = graph_offset(state) + state->parts->graph_size;
    for (size_t i = 0; i < storage_count(state, COPIED); i++) {
        *place++ = (shared_message_place){.kind = STORAGE_PRIVATE, .offset = aligned(end)};
        copy_plan_write(state->plans[COPIED], i, bytes + aligned(end));
        end = aligned(end) + snapshot_size(state, i);
    }
}

holdall_status shared_message_write(const holdall_message *message, bool compact, uint64_t max_bytes,
                                    holdall_storage **shared, holdall_error *error)
{
    packing state = {.parts = message_contents(message)};
    holdall_status status = plan_shared_message(&state, compact, max_bytes, error);
    if (status == HOLDALL_OK) status = holdall_storage_new_shared(total_size(&state), shared, error);
    if (status == HOLDALL_OK) write_shared_message(&state, holdall_storage_data(*shared));
    packing_free(&state);
    return status;
}

holdall_status shared_message_write_private(const holdall_message *message, bool compact, holdall_storage **block,
                                            holdall_error *error)
{
    packing state = {.parts = message_contents(message)};
    holdall_status status = plan_shared_message(&state, compact, UINT64_MAX, error);
    if (status == HOLDALL_OK) status = holdall_storage_new(total_size(&state), block, error);
    if (status == HOLDALL_OK) write_shared_message(&state, holdall_storage_data(*block));
    packing_free(&state);
    return status;
}

static holdall_status replace_copied(const packing *state, holdall_message **snapshot, holdall_error *error)
{
    buffer copies = {0}, tensors = {0};
    copy_plan *plan = state->plans[COPIED];
    holdall_status status =
        directory_make_tensors(copy_plan_directory(plan), copy_plan_make_storage, plan, &copies, error);
    holdall_tensor **copy = BUFFER_ITEMS(holdall_tensor *, &copies);
    message_parts parts = *state->parts;
    for (size_t i = 0; i < parts.tensor_count && status == HOLDALL_OK; i++)
        if (!buffer_append(&tensors, state->groups.data[i] == COPIED ? copy++ : &parts.tensors[i],
                           sizeof(holdall_tensor *)))
            status = error_no_memory(error);
    parts.tensors = BUFFER_ITEMS(holdall_tensor *, &tensors);
    if (status == HOLDALL_OK) status = message_new(&parts, snapshot, error);
    for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, &copies); i++)
        holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, &copies)[i]);
    buffer_free(&copies);
    buffer_free(&tensors);
    return status;
}

holdall_status shared_message_snapshot(holdall_message *message, bool compact, uint64_t max_bytes,
                                       holdall_message **snapshot, holdall_error *error)
{
    packing state = {.parts = message_contents(message)};
    holdall_status status = plan_shared_message(&state, compact, max_bytes, error);
    if (status == HOLDALL_OK && state.tensors[COPIED].size == 0)
        *snapshot = holdall_message_retain(message);
    else if (status == HOLDALL_OK)
        status = replace_copied(&state, snapshot, error);
    packing_free(&state);
    return status;
}

holdall_status shared_message_list_copies(const holdall_message *message, holdall_message **copied,
                                          holdall_error *error)
{
    message_parts parts = *message_contents(message);
    holdall_tensor *empty = NULL;
    holdall_status status = holdall_tensor_new(HOLDALL_UINT8, 1, &(int64_t){0}, &empty, error);
    buffer tensors = {0};
    for (size_t i = 0; i < parts.tensor_count && status == HOLDALL_OK; i++) {
        storage_backing backing;
        bool is_mapped = storage_find_backing(holdall_tensor_storage(parts.tensors[i]), &backing, NULL) == HOLDALL_OK;
        if (!buffer_append(&tensors, is_mapped ? &empty : &parts.tensors[i], sizeof(holdall_tensor *)))
            status = error_no_memory(error);
    }
    parts.tensors = BUFFER_ITEMS(holdall_tensor *, &tensors);
    if (status == HOLDALL_OK) status = message_new(&parts, copied, error);
    buffer_free(&tensors);
    holdall_tensor_release(empty);
    return status;
}

void shared_message_address(holdall_storage *shared, const handle *named)
{
    shared_message_header *header = holdall_storage_data(shared);
    if (named)
        handle_format(named, header->addressee);
    else
        memset(header->addressee, 0, sizeof header->addressee);
}
