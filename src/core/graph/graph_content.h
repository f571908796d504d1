/* Looks into the bytes of single nodes, for the few that a report shows. The graph must have been read without error.
 * Nothing here allocates or fails, and every text is lent from the graph's bytes. */
#pragma once

#include "core/graph/graph.h"
#include "core/message/wire_reader.h"

typedef struct graph_value {
    wire_kind kind;
    wire_token token;
    uint32_t node; /* GRAPH_NONE unless it is an object */
} graph_value;

/* The value whose first byte is at `start`. A reference to a string comes back as that string. */
graph_value graph_value_at(const graph *objects, uint32_t start);

/* Counts a table's items at 1, 2, ..., holes included, and its other fields. */
void graph_table_size(const graph *objects, uint32_t table, uint32_t *items, uint32_t *fields);

/* Whether a table has items, and all of them are numbers. */
bool graph_holds_numbers(const graph *objects, uint32_t table);

/* Fills `labels` with those of a leaf, and returns their number. */
uint32_t graph_labels(const graph *objects, uint32_t leaf, wire_token labels[WIRE_MAX_LABELS]);

/* The first item of a TYPE_BUILT. */
graph_value graph_class(const graph *objects, uint32_t built);

/* Goes through the keys and values of a TYPE_TABLE, but for its items at 1, 2, ..., or of a TYPE_GLOBALS. */
typedef struct graph_fields {
    const graph *objects;
    uint32_t at, key_at;
    uint32_t remaining;
    bool has_keys_apart; /* in a shape, from `key_at` on */
} graph_fields;

graph_fields graph_fields_start(const graph *objects, uint32_t node);

/* Returns false at the end. */
bool graph_fields_next(graph_fields *fields, graph_value *key, graph_value *value);
