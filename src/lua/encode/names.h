/* What the encoder can tell from the policy's tables alone. Once the policy is loaded, none of this runs Lua code. */
#pragma once

#include "lua/state/codec_state.h"

static inline word names_look_up(codec_state *state, heap *values, policy_entry table, word key)
{
    return heap_get(values, codec_state_word(state, values, table), key);
}

static inline bool names_is_registered(codec_state *state, heap *values, policy_entry list, word key)
{
    return state->has_named_tables && names_look_up(state, values, list, key) != WORD_NIL;
}

/* The name that the object was registered under, or nil. */
static inline word names_registered_name(codec_state *state, heap *values, word object)
{
    return state->has_named_tables ? names_look_up(state, values, POLICY_NAMES, object) : WORD_NIL;
}

static inline word names_field(codec_state *state, heap *values, word table, policy_entry key)
{
    return heap_get(values, table, codec_state_word(state, values, key));
}

static inline uint64_t names_fingerprint(codec_state *state, heap *values, policy_entry modules)
{
    return heap_fingerprint(values, codec_state_word(state, values, modules));
}

/* Whether no module was loaded since the index of names was made. What follows needs that. */
static inline bool names_are_current(codec_state *state, heap *values)
{
    return state->has_policy && names_fingerprint(state, values, POLICY_LOADED) == state->loaded_fingerprint;
}

/* Whether a module was collected since then. It may have been loaded anew at the very same address. */
static inline bool names_lost_a_module(codec_state *state, heap *values)
{
    return names_fingerprint(state, values, POLICY_INDEXED) != state->indexed_fingerprint;
}

/* Whether a metatable's instances need no word from the policy for what their class is. Where classes matter, the
 * tables that have a metatable with `__call` may be classes themselves. */
static inline bool names_is_plain_class(codec_state *state, heap *values, word metatable, bool minds_classes)
{
    if (names_is_registered(state, values, POLICY_HOOKED, metatable)) return false;
    if (state->has_torch && (names_field(state, values, metatable, POLICY_TYPENAME_KEY) != WORD_NIL ||
                             names_field(state, values, metatable, POLICY_METATABLE_KEY) != WORD_NIL))
        return false;
    return !minds_classes || names_field(state, values, metatable, POLICY_CALL_KEY) == WORD_NIL ||
           names_field(state, values, metatable, POLICY_INDEX_KEY) == metatable;
}

/* The same, for what a table is itself. */
static inline bool names_is_plain_instance(codec_state *state, heap *values, word table)
{
    if (names_look_up(state, values, POLICY_NAMED, table) != WORD_NIL) return false;
    word side_tables = codec_state_word(state, values, POLICY_SIDE_TABLES), side_table;
    for (uint32_t i = 1; (side_table = heap_get_item(values, side_tables, i)) != WORD_NIL; i++)
        if (heap_get(values, side_table, table) != WORD_NIL) return false;
    return true;
}
