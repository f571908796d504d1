#include "core/graph/graph_content.h"

/* Reads the token at `*at`, and moves past it. */
static wire_kind read_token(const graph *objects, uint32_t *at, wire_token *token)
{
    wire_reader reader = wire_reader_start(objects->bytes + *at, objects->size - *at, 1);
    *token = (wire_token){0};
    wire_kind kind = wire_read(&reader, token);
    *at = (uint32_t)(reader.at - objects->bytes);
    return kind;
}

/* The last of the nodes that start no later than `start`. */
static uint32_t last_node_up_to(const graph *objects, uint32_t start)
{
    uint32_t low = 0, high = graph_node_count(objects);
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (graph_node_at(objects, middle)->start <= start)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static uint32_t node_of_mark(const graph *objects, const wire_token *mark, uint32_t start)
{
    if (mark->tag == WIRE_REFERENCE) return BUFFER_ITEMS(uint32_t, &objects->objects)[mark->argument];
    if (grammar_tags[mark->tag].type == TYPE_TENSOR) return last_node_up_to(objects, start);
    if (grammar_tags[mark->tag].type != TYPE_STORAGE) return GRAPH_NONE;
    size_t storage = BUFFER_ITEMS(directory_view, &objects->contents->views)[mark->argument].storage;
    return BUFFER_ITEMS(graph_storage, &objects->storages)[storage].node;
}

/* Reads the value at `*at`, and moves past all of it. */
static graph_value read_value(const graph *objects, uint32_t *at)
{
    uint32_t start = *at;
    graph_value value = {.node = GRAPH_NONE};
    value.kind = read_token(objects, at, &value.token);
    if (value.kind == WIRE_MARK) {
        value.node = node_of_mark(objects, &value.token, start);
        if (value.node != GRAPH_NONE && graph_node_at(objects, value.node)->kind == TYPE_STRING) {
            start = graph_node_at(objects, value.node)->start;
            value.kind = read_token(objects, &start, &value.token);
        }
    } else if (value.kind == WIRE_ARRAY || value.kind == WIRE_MAP || value.kind == WIRE_FORM ||
               (value.kind == WIRE_STRING && value.token.count >= WIRE_LONG_STRING)) {
        value.node = last_node_up_to(objects, start);
        *at = graph_node_at(objects, value.node)->end;
    }
    return value;
}

graph_value graph_value_at(const graph *objects, uint32_t start)
{
    return read_value(objects, &start);
}

typedef struct table_header {
    uint32_t items, fields;
    uint32_t body;  /* what follows its header */
    uint32_t shape; /* GRAPH_NONE unless it is a record */
    bool keys_lead; /* all its keys stand before all its values */
} table_header;

static table_header read_header(const graph *objects, uint32_t node)
{
    table_header header = {.body = graph_node_at(objects, node)->start, .shape = GRAPH_NONE};
    wire_token token;
    wire_kind kind = read_token(objects, &header.body, &token);
    if (kind == WIRE_FORM && token.tag == WIRE_METATABLE) kind = read_token(objects, &header.body, &token);
    if (kind == WIRE_ARRAY) {
        header.items = token.count;
    } else if (kind == WIRE_MAP) {
        header.fields = token.count;
    } else if (token.tag == WIRE_RECORD) {
        header.shape = token.argument;
        header.fields = BUFFER_ITEMS(graph_shape, &objects->shapes)[header.shape].key_count;
        header.items = token.count - header.fields;
    } else {
        header.keys_lead = token.tag == WIRE_SHAPE;
        header.items = header.keys_lead          ? token.count - 2 * token.argument
                       : token.tag == WIRE_TABLE ? token.argument
                                                 : 0;
        header.fields = (token.count - header.items) / 2;
    }
    return header;
}

void graph_table_size(const graph *objects, uint32_t table, uint32_t *items, uint32_t *fields)
{
    table_header header = read_header(objects, table);
    *items = header.items;
    *fields = header.fields;
}

bool graph_holds_numbers(const graph *objects, uint32_t table)
{
    table_header header = read_header(objects, table);
    uint32_t before_items = header.keys_lead ? 2 * header.fields : header.shape != GRAPH_NONE ? header.fields : 0;
    for (uint32_t i = 0; header.items > 0 && i < before_items; i++)
        read_value(objects, &header.body);
    for (uint32_t i = 0; i < header.items; i++) {
        wire_token item;
        wire_kind kind = read_token(objects, &header.body, &item);
        if (kind != WIRE_INTEGER && kind != WIRE_DOUBLE) return false;
    }
    return header.items > 0;
}

uint32_t graph_labels(const graph *objects, uint32_t leaf, wire_token labels[WIRE_MAX_LABELS])
{
    uint32_t at = graph_node_at(objects, leaf)->start;
    wire_token form;
    read_token(objects, &at, &form);
    for (uint32_t i = 0; i < form.count; i++)
        read_token(objects, &at, &labels[i]);
    return form.count;
}

graph_value graph_class(const graph *objects, uint32_t built)
{
    uint32_t at = graph_node_at(objects, built)->start;
    wire_token form;
    read_token(objects, &at, &form);
    return read_value(objects, &at);
}

graph_fields graph_fields_start(const graph *objects, uint32_t node)
{
    table_header header = read_header(objects, node);
    graph_fields fields = {objects, header.body, header.body, header.fields, header.keys_lead};
    if (header.fields == 0) return fields;
    if (header.shape != GRAPH_NONE) {
        uint32_t first_key = BUFFER_ITEMS(graph_shape, &objects->shapes)[header.shape].first_key;
        fields.key_at = BUFFER_ITEMS(graph_key, &objects->keys)[first_key].start;
        fields.has_keys_apart = true;
        return fields;
    }
    for (uint32_t skipped = header.keys_lead ? header.fields : header.items; skipped > 0; skipped--)
        read_value(objects, &fields.at);
    return fields;
}

bool graph_fields_next(graph_fields *fields, graph_value *key, graph_value *value)
{
    if (fields->remaining == 0) return false;
    fields->remaining--;
    *key = read_value(fields->objects, fields->has_keys_apart ? &fields->key_at : &fields->at);
    *value = read_value(fields->objects, &fields->at);
    return true;
}
