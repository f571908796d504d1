#include "core/audit/survey.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/message/envelope.h"

static bool copy_buffer(buffer *to, const buffer *from)
{
    return buffer_append(to, from->data, from->size);
}

static bool keep_plan(const copy_plan *plan, survey *result)
{
    const directory *contents = copy_plan_directory(plan);
    for (size_t i = 0; i < directory_storage_count(contents); i++) {
        uint64_t size = holdall_storage_size(copy_plan_source(plan, i));
        if (!buffer_append(&result->whole_sizes, &size, sizeof size)) return false;
    }
    return copy_buffer(&result->contents.storage_sizes, &contents->storage_sizes) &&
           copy_buffer(&result->contents.views, &contents->views) &&
           copy_buffer(&result->contents.dimensions, &contents->dimensions);
}

holdall_status survey_take(const message_parts *parts, survey_options options, survey *result, holdall_error *error)
{
    copy_plan *plan;
    holdall_status status = copy_plan_new(parts, options.compact, &plan, error);
    if (status != HOLDALL_OK) return status;
    result->bytes = envelope_size(parts, plan);
    result->storage_bytes = copy_plan_storage_bytes(plan);
    bool is_copied = keep_plan(plan, result) && buffer_append(&result->graph_bytes, parts->graph, parts->graph_size);
    copy_plan_free(plan);
    if (!is_copied) return error_no_memory(error);
    for (size_t i = 0; !options.weighs_storages && i < directory_storage_count(&result->contents); i++)
        BUFFER_ITEMS(uint64_t, &result->contents.storage_sizes)[i] = 0;

    message_parts own = *parts;
    own.graph = result->graph_bytes.data;
    status = graph_read(&own, &result->contents, !options.is_stored, &result->objects, error);
    if (status != HOLDALL_OK) return status;
    if (!retention_weigh(&result->objects, &result->tree)) return error_no_memory(error);
    result->routes = routes_find(&result->objects);
    return result->routes ? HOLDALL_OK : error_no_memory(error);
}

void survey_free(survey *result)
{
    buffer_free(&result->graph_bytes);
    directory_free(&result->contents);
    buffer_free(&result->whole_sizes);
    graph_free(&result->objects);
    retention_free(&result->tree);
    free(result->routes);
    *result = (survey){0};
}
