#include "core/message_copy.h"

#include "core/layout.h"
#include "core/storage.h"

holdall_status message_from_directory(const uint8_t *graph, size_t graph_size, const directory *contents,
                                      directory_source source, void *context, holdall_message **message,
                                      holdall_error *error)
{
    buffer tensors = {0};
    holdall_status status = directory_make_tensors(contents, source, context, &tensors, error);
    message_parts parts = {graph, graph_size, BUFFER_ITEMS(holdall_tensor *, &tensors),
                           BUFFER_COUNT(holdall_tensor *, &tensors)};
    if (status == HOLDALL_OK) status = message_new(&parts, message, error);
    for (size_t i = 0; i < parts.tensor_count; i++)
        holdall_tensor_release(parts.tensors[i]);
    buffer_free(&tensors);
    return status;
}

static holdall_status copy_storage(void *plan, size_t index, uint64_t size, holdall_storage **storage,
                                   holdall_error *error)
{
    holdall_status status = storage_new_uninitialised(size, storage, error);
    if (status == HOLDALL_OK) layout_copy(plan, index, holdall_storage_data(*storage));
    return status;
}

holdall_status message_copy(holdall_message *original, bool compact, holdall_message **copy, holdall_error *error)
{
    const message_parts *parts = message_contents(original);
    if (parts->tensor_count == 0) {
        *copy = holdall_message_retain(original);
        return HOLDALL_OK;
    }
    layout *plan;
    holdall_status status = layout_new(parts, compact, &plan, error);
    if (status != HOLDALL_OK) return status;
    status = message_from_directory(parts->graph, parts->graph_size, layout_directory(plan), copy_storage, plan, copy,
                                    error);
    layout_free(plan);
    return status;
}
