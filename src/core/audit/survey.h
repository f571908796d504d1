/* All that an audit knows of a message: its graph, what each object retains, and the way to each. A survey refers to
 * neither the message nor its storages, so a report keeps nothing large alive but the graph's bytes. */
#pragma once

#include "core/audit/retention.h"
#include "core/graph/routes.h"
#include "core/message/copy_plan.h"

/* A zeroed survey is empty and valid. Once filled it must not move. */
typedef struct survey {
    buffer graph_bytes;
    directory contents;
    buffer whole_sizes; /* uint64_t: of each storage in memory, before compaction */
    uint64_t bytes;     /* of the message as a string */
    uint64_t storage_bytes;
    graph objects;
    retention tree;
    route *routes;
} survey;

typedef struct survey_options {
    bool compact;
    bool weighs_storages; /* if not, their nodes have no bytes */
    bool is_stored;       /* if not, it is a draft: see graph_read */
} survey_options;

/* Fills a zeroed survey, without reading any element. Fails as graph_read and copy_plan_new do. The caller frees the
 * survey, also after a failure. */
holdall_status survey_take(const message_parts *parts, survey_options options, survey *result, holdall_error *error);

/* Leaves the survey empty and valid. */
void survey_free(survey *result);
