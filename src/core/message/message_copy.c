#include "core/message/message_copy.h"

#include "core/message/copy_plan.h"
#include "core/tensor/storage.h"

static holdall_status copy_storage(void *plan, size_t index, uint64_t size, holdall_storage **storage,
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
    copy_plan *plan;
    holdall_status status = copy_plan_new(parts, compact, &plan, error);
    if (status != HOLDALL_OK) return status;
    status = directory_make_message(copy_plan_directory(plan), copy_storage, plan, parts->graph, parts->graph_size,
                                    copy, error);
    copy_plan_free(plan);
    return status;
}
