#include "lua/flat.h"

#include "core/envelope.h"
#include "lua/scalar_writer.h"

enum {
    MOST_SLOTS = 32,
    MOST_BYTES = ENVELOPE_HEADER_SIZE + WIRE_MAX_HEADER + 2 * MOST_SLOTS * SCALAR_ROOM
};

static const heap tuned = {.tuned = true};

static ALWAYS_INLINE bool write_table(uint8_t **cursor, word table)
{
    heap_table view = heap_view_tuned(table);
    if (view.metatable != WORD_NIL || view.item_zero != WORD_NIL || view.item_count > MOST_SLOTS ||
        view.node_count > MOST_SLOTS)
        return false;
    const vm_node *end = view.nodes + view.node_count;
    size_t pairs = 0;
    for (const vm_node *node = view.nodes; node < end; node++)
        pairs += node->value != WORD_NIL;
    if (pairs == 0) {
        pack_array(cursor, view.item_count);
        for (size_t i = 0; i < view.item_count; i++)
            if (!scalar_write(&tuned, cursor, view.items[i])) return false;
        return true;
    }
    if (view.item_count > 0) return false;
    pack_map(cursor, pairs);
    for (const vm_node *node = view.nodes; node < end; node++) {
        if (node->value == WORD_NIL) continue;
        if (!scalar_write(&tuned, cursor, node->key) || !scalar_write(&tuned, cursor, node->value)) return false;
    }
    return true;
}

bool flat_push_string(lua_State *L, const codec_state *state, int index)
{
    if (!state->tuned || state->has_registered_tables) return false;
    uint8_t bytes[MOST_BYTES], *cursor = bytes + ENVELOPE_HEADER_SIZE;
    word value = vm_thread_of(L)->base[index - 1];
    if (!(word_is(value, KIND_TABLE) ? write_table(&cursor, value) : scalar_write(&tuned, &cursor, value)))
        return false;
    envelope_seal_plain(bytes, (size_t)(cursor - bytes));
    lua_pushlstring(L, (const char *)bytes, (size_t)(cursor - bytes));
    return true;
}
