/* The storages behind userdata. Torch7 has no list of its own, so its storages are found through their holders, whose
 * number is then compared with each reference count. */
#include <stdio.h>

#include "core/tensor/tensor.h"
#include "core/torch/torch_storage.h"
#include "lua/live/holder.h"
#include "lua/live/walk.h"
#include "lua/tensor/tensor_object.h"
#include "lua/torch/torch_object.h"

static identity_entry *find(const walk *state, identity_map *map, uint64_t key)
{
    if (!identity_map_reserve(map)) raise_no_memory(state->L);
    return identity_map_find(map, key);
}

/* The storage of ours and that of Torch7 which stand for the same bytes must not count twice. */
static uint32_t node_of_bytes(walk *state, const void *data, uint64_t size)
{
    snapshot *result = state->result;
    identity_entry *entry = find(state, &state->storage_nodes, (uintptr_t)data);
    bool is_known = identity_map_holds(&state->storage_nodes, entry);
    if (is_known && size > 0) {
        uint64_t *known =
            BUFFER_ITEMS(uint64_t, &result->storage_bytes) + snapshot_node_at(result, entry->number)->count;
        if (size > *known) *known = size;
        return entry->number;
    }
    uint32_t node = walk_add_node(state, OBJECT_STORAGE);
    snapshot_node_at(result, node)->count = (uint32_t)BUFFER_COUNT(uint64_t, &result->storage_bytes);
    if (!buffer_append(&result->storage_bytes, &size, sizeof size)) raise_no_memory(state->L);
    if (size > 0) identity_map_fill(&state->storage_nodes, entry, (uintptr_t)data, node);
    return node;
}

static found_storage *storage_at(const walk *state, uint32_t place)
{
    return BUFFER_ITEMS(found_storage, &state->storages) + place;
}

/* `storage_places` has the addresses of Torch7's storages and tensors, which are even, and odd numbers for ours. */
static uint32_t known_place(walk *state, uint64_t key)
{
    const identity_entry *entry = find(state, &state->storage_places, key);
    return identity_map_holds(&state->storage_places, entry) ? entry->number : GRAPH_NONE;
}

static uint32_t remember(walk *state, uint64_t key, uint32_t place)
{
    identity_map_fill(&state->storage_places, find(state, &state->storage_places, key), key, place);
    return place;
}

static uint32_t add_storage(walk *state, found_storage storage, uint64_t size)
{
    storage.node = node_of_bytes(state, storage.data, size);
    if (!buffer_append(&state->storages, &storage, sizeof storage)) raise_no_memory(state->L);
    return (uint32_t)BUFFER_COUNT(found_storage, &state->storages) - 1;
}

/* Makes a userdata's node that of a tensor. */
static void describe(walk *state, uint32_t node, const char *name, holdall_dtype dtype, int rank, const int64_t *sizes)
{
    char text[SNAPSHOT_LONGEST_TEXT];
    double bytes = (double)holdall_dtype_size(dtype);
    int length = snprintf(text, sizeof text, "%s[", name);
    for (int i = 0; i < rank; i++) {
        bytes *= (double)sizes[i];
        if (length < (int)sizeof text - 32)
            length += snprintf(text + length, 32, i ? "x%lld" : "%lld", (long long)sizes[i]);
    }
    memcpy(text + length, "]", 2);
    snapshot_node *tensor = snapshot_node_at(state->result, node);
    tensor->kind = OBJECT_TENSOR;
    tensor->detail = walk_text(state, text);
    tensor->count = (uint32_t)BUFFER_COUNT(double, &state->result->view_bytes);
    if (!buffer_append(&state->result->view_bytes, &bytes, sizeof bytes)) raise_no_memory(state->L);
}

/* Ours */

static void link_own(walk *state, uint64_t serial, const void *data, uint64_t size)
{
    uint64_t key = serial << 4 | 1;
    uint32_t place = known_place(state, key);
    if (place == GRAPH_NONE)
        place = remember(state, key, add_storage(state, (found_storage){.serial = serial, .data = data}, size));
    walk_link_node(state, storage_at(state, place)->node, LINK_STORAGE, 0);
}

static void link_storage_of(walk *state, const holdall_tensor *tensor)
{
    const holdall_storage *storage = holdall_tensor_storage(tensor);
    link_own(state, storage_serial(storage), holdall_storage_data(storage), holdall_storage_size(storage));
}

static void link_by_serial(walk *state, uint64_t serial)
{
    if (!state->registry) CALL_OR_RAISE(state->L, storage_registry_snapshot, &state->registry, &state->registry_count);
    for (size_t i = 0; i < state->registry_count; i++)
        if (state->registry[i].serial == serial)
            link_own(state, serial, state->registry[i].data, state->registry[i].size);
}

static void link_own_storages(walk *state, uint32_t node)
{
    int index = lua_gettop(state->L);
    holdall_tensor *tensor = NULL;
    tensor_role role = tensor_object_test(state->L, index, &tensor);
    if (role != ROLE_NONE && tensor) {
        char name[32];
        holdall_dtype dtype = holdall_tensor_dtype(tensor);
        (void)snprintf(name, sizeof name, "%s %s", role == ROLE_TENSOR ? "tensor" : "storage",
                       holdall_dtype_name(dtype));
        describe(state, node, name, dtype, holdall_tensor_rank(tensor), holdall_tensor_shape(tensor));
        link_storage_of(state, tensor);
    }
    const holdall_message *message = role == ROLE_NONE ? holder_message(state->L, index) : NULL;
    for (size_t i = 0; message && i < message_contents(message)->tensor_count; i++)
        link_storage_of(state, message_contents(message)->tensors[i]);
    uint64_t shared = message ? holder_shared_serial(state->L, index) : 0;
    if (shared) link_by_serial(state, shared);
}

/* Torch7's */

/* Counts one reference that is explained. A part of a storage stands for the whole, to which it has one. */
static uint32_t count_torch_storage(walk *state, th_storage *storage, holdall_dtype dtype)
{
    uint32_t place = known_place(state, (uintptr_t)storage);
    if (place == GRAPH_NONE) {
        found_storage found = {.data = storage->data, .is_in_c_heap = torch_storage_is_in_c_heap(storage)};
        place = storage->flags & TH_IS_PART
                    ? count_torch_storage(state, storage->whole, dtype)
                    : add_storage(state, found, (uint64_t)storage->count * holdall_dtype_size(dtype));
        remember(state, (uintptr_t)storage, place);
        storage_at(state, place)->surplus += atomic_load(&storage->references) - torch_storage_loan_count(storage);
    }
    storage_at(state, place)->surplus--;
    return place;
}

static uint32_t count_torch_tensor(walk *state, th_tensor *tensor, holdall_dtype dtype)
{
    uint32_t place = known_place(state, (uintptr_t)tensor);
    if (place == GRAPH_NONE) {
        place = remember(state, (uintptr_t)tensor, count_torch_storage(state, tensor->storage, dtype));
        storage_at(state, place)->surplus += atomic_load(&tensor->references);
    }
    storage_at(state, place)->surplus--;
    return place;
}

static void describe_torch(walk *state, uint32_t node, const torch_object *object)
{
    enum {
        MOST_DIMENSIONS = 64
    };
    const th_tensor *tensor = object->tensor;
    int64_t sizes[MOST_DIMENSIONS] = {tensor ? 0 : object->storage->count};
    int rank = 0;
    for (; tensor && rank < tensor->rank && rank < MOST_DIMENSIONS; rank++)
        sizes[rank] = tensor->shape[rank];
    describe(state, node, object->class_name, object->dtype, rank ? rank : 1, sizes);
}

void walk_link_storages(walk *state, uint32_t node, bool is_finalized)
{
    torch_object object;
    if (is_finalized || !torch_object_test(state->L, -1, &object)) {
        if (node != GRAPH_NONE) link_own_storages(state, node);
        return;
    }
    if (node != GRAPH_NONE && (object.tensor || object.storage)) describe_torch(state, node, &object);
    if (!object.storage) return;
    uint32_t place = object.tensor ? count_torch_tensor(state, object.tensor, object.dtype)
                                   : count_torch_storage(state, object.storage, object.dtype);
    found_storage *storage = storage_at(state, place);
    if (!storage->description)
        storage->description =
            node == GRAPH_NONE ? walk_text(state, object.class_name) : snapshot_node_at(state->result, node)->detail;
    if (node != GRAPH_NONE) walk_link_node(state, storage->node, LINK_STORAGE, 0);
}

static void count_if_garbage(void *context, word userdata, const char *step, uint32_t trace)
{
    (void)step, (void)trace;
    walk *state = context;
    if (walk_find(state, userdata) != GRAPH_NONE && !inspector_is_finalized(userdata)) return;
    heap_push(&state->values, userdata);
    walk_link_storages(state, GRAPH_NONE, false);
    heap_drop(&state->values, 1);
}

void walk_count_garbage_holders(walk *state)
{
    inspector_visit_unfinalized(&state->vm, count_if_garbage, state);
}
