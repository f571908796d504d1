#include "core/graph/frames.h"

#include "core/graph/graph_content.h"

enum {
    FREE_BYTES = 16 << 20, /* of dumps that may be examined, besides so many times the graph's size: */
    MOST_GROWTH = 16
};

#define CELL_KEY(cell) (UINT64_C(0xffffffff00000000) | (cell)) /* no node has that number */

/* For a node whose tag is WIRE_FRAME, once that has been read without error. */
static frame_label label_of(const graph *objects, uint32_t frame, uint32_t *instruction)
{
    uint32_t start = graph_node_at(objects, frame)->start;
    wire_reader reader = wire_reader_start(objects->bytes + start, objects->size - start, 1);
    wire_token form = {0};
    frame_label label = {0};
    wire_read(&reader, &form);
    frame_label_read(&reader, &form, &label);
    *instruction = form.argument;
    return label;
}

/* In a draft, a blocker may stand for the function. */
static uint32_t prototype_of(const graph *objects, uint32_t frame)
{
    uint32_t function = graph_node_at(objects, frame)->detail;
    bool is_function = function != GRAPH_NONE && graph_node_at(objects, function)->kind == TYPE_FUNCTION;
    return is_function ? graph_node_at(objects, function)->detail : GRAPH_NONE;
}

static wire_token dump_of(const graph *objects, uint32_t prototype)
{
    wire_token labels[WIRE_MAX_LABELS];
    graph_labels(objects, prototype, labels);
    return labels[1];
}

/* A key's low bits choose its place in the map only from the fifth on. */
static uint64_t spread(uint64_t key)
{
    return key << 4 | key >> 60;
}

holdall_status frames_check(frame_checks *checks, const graph *objects, uint32_t frame)
{
    uint32_t instruction, prototype = prototype_of(objects, frame);
    frame_label label = label_of(objects, frame, &instruction);
    uint64_t key = spread((uint64_t)prototype << 32 | instruction);
    if (prototype == GRAPH_NONE) return HOLDALL_CORRUPT;
    if (!identity_map_reserve(&checks->known)) return HOLDALL_NO_MEMORY;
    identity_entry *entry = identity_map_find(&checks->known, key);
    if (!identity_map_holds(&checks->known, entry)) {
        wire_token dump = dump_of(objects, prototype);
        checks->examined_bytes += dump.count + sizeof(call_site);
        if (checks->examined_bytes > FREE_BYTES + MOST_GROWTH * (uint64_t)objects->size) return HOLDALL_OK;
        call_site site;
        holdall_status status = call_site_examine(dump.bytes, dump.count, instruction, &site);
        if (status != HOLDALL_OK) return status == HOLDALL_INCOMPATIBLE ? HOLDALL_OK : status;
        if (!buffer_append(&checks->sites, &site, sizeof site)) return HOLDALL_NO_MEMORY;
        identity_map_fill(&checks->known, entry, key, (uint32_t)BUFFER_COUNT(call_site, &checks->sites) - 1);
    }
    return frame_label_fits(&label, BUFFER_ITEMS(call_site, &checks->sites) + entry->number) ? HOLDALL_OK
                                                                                             : HOLDALL_CORRUPT;
}

holdall_status frames_claim_cell(frame_checks *checks, uint32_t cell)
{
    if (!identity_map_reserve(&checks->known)) return HOLDALL_NO_MEMORY;
    identity_entry *entry = identity_map_find(&checks->known, spread(CELL_KEY(cell)));
    if (identity_map_holds(&checks->known, entry)) return HOLDALL_CORRUPT;
    identity_map_fill(&checks->known, entry, spread(CELL_KEY(cell)), 0);
    return HOLDALL_OK;
}

void frames_free(frame_checks *checks)
{
    identity_map_free(&checks->known);
    buffer_free(&checks->sites);
}

/* Returns false if the frame's dump cannot be read. What the prototype lends is the graph's. */
static bool read_code(const graph *objects, uint32_t frame, bytecode_prototype *function, uint32_t *instruction)
{
    uint32_t prototype = prototype_of(objects, frame);
    if (prototype == GRAPH_NONE) return false;
    label_of(objects, frame, instruction);
    wire_token dump = dump_of(objects, prototype);
    bytecode code = {0};
    bool is_read = bytecode_parse(dump.bytes, dump.count, &code, NULL) == HOLDALL_OK;
    if (is_read) *function = *bytecode_root(&code);
    bytecode_free(&code);
    return is_read;
}

uint32_t frames_line(const graph *objects, uint32_t frame)
{
    bytecode_prototype function;
    uint32_t instruction;
    return read_code(objects, frame, &function, &instruction) ? bytecode_line(&function, instruction) : 0;
}

bytecode_text frames_local_name(const graph *objects, uint32_t frame, uint32_t slot)
{
    bytecode_prototype function;
    uint32_t instruction;
    if (!read_code(objects, frame, &function, &instruction)) return (bytecode_text){0};
    return bytecode_local_name(&function, instruction, slot);
}
