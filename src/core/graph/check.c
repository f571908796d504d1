#include "core/error.h"
#include "core/graph/cycles.h"
#include "core/message/copy_plan.h"

holdall_status graph_check(const message_parts *parts, bool is_draft, bool *has_forbidden_cycle, holdall_error *error)
{
    copy_plan *plan = NULL;
    graph objects = {0};
    uint32_t count = 0;
    holdall_status status = copy_plan_new(parts, false, &plan, error);
    if (status == HOLDALL_OK) status = graph_read(parts, copy_plan_directory(plan), is_draft, &objects, error);
    if (status == HOLDALL_OK && has_forbidden_cycle) {
        if (!cycles_find_forbidden(&objects, NULL, &count)) status = error_no_memory(error);
        *has_forbidden_cycle = count > 0;
    }
    graph_free(&objects);
    copy_plan_free(plan);
    return status;
}
