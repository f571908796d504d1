/* One breadth-first walk of the live heap, into a snapshot. It follows what the collector follows, runs no metamethod,
 * and holds the collector back. On the portable path it sees what the public API shows, and estimates sizes.
 *
 * Every function here raises for lack of memory; walk_free then cleans up. */
#pragma once

#include "core/collections/address_map.h"
#include "core/snapshot/snapshot.h"
#include "core/tensor/storage_registry.h"
#include "lua/raise.h"
#include "lua/vm/heap.h"
#include "lua/vm/inspector.h"

/* Stack indices during the walk. lua/holdall/live/graph.lua describes these arguments. */
enum {
    WALK_ROOT = 1,
    WALK_SUBJECT,
    WALK_BOUNDARY,
    WALK_MAIN_THREAD,
    WALK_HAS_FRAME_SLOTS,
    WALK_PORTABLE,
    WALK_SAMPLES,
    WALK_POINTERS /* the registry's table from data() pointers to tensors */
};

enum {
    WALK_CACHE_SIZE = 256
};

/* A storage, ours or Torch7's. Those that have the same bytes have one node. */
typedef struct found_storage {
    uint32_t node;
    uint32_t description; /* a text: of the first tensor on it, if it is Torch7's */
    uint64_t serial;      /* 0 for Torch7's */
    const void *data;
    int surplus; /* how many of the references to Torch7's, and to its tensors, no object of this state explains */
    bool is_in_c_heap;
} found_storage;

/* A zeroed walk is valid for walk_free. */
typedef struct walk {
    lua_State *L;
    snapshot *result;
    heap values;
    inspector vm;
    buffer pending;    /* word, by node: nil for one that is no Lua object */
    buffer weak_words; /* word, by condition: the weak half, which may have no node */
    address_map numbers;
    struct {
        word object;
        uint32_t node;
    } cache[WALK_CACHE_SIZE]; /* of keys and metatables, which are far from the objects that have them */
    word globals, package, pointers, subject;
    word known_metatable; /* the last one that was looked into, and what it says: */
    bool has_weak_keys, has_weak_values, is_report;
    word mode_key, report_key;

    buffer storages; /* found_storage */
    identity_map storage_places, storage_nodes;
    storage_entry *registry; /* null until it is needed */
    size_t registry_count;
} walk;

/* Fills the result, but for its routes, and returns the node of the subject, or GRAPH_NONE. */
uint32_t walk_heap(walk *state, bool tuned);

/* Lets the collector go on, and frees all but the result and `storages`. */
void walk_free(walk *state);

/* For the walk's own files. */

/* Returns GRAPH_NONE if the walk has not met the value. */
uint32_t walk_find(walk *state, word value);

/* Adds a node that stands for no Lua object. */
uint32_t walk_add_node(walk *state, object_kind kind);

/* Links the open node to a value, if that is an object. The second takes it from the top of the stack. */
void walk_link(walk *state, word value, link_kind kind, const char *label);
void walk_link_top(walk *state, link_kind kind, const char *label);

static inline uint32_t walk_check(const walk *state, uint32_t number)
{
    if (UNLIKELY(number == GRAPH_NONE)) raise_no_memory(state->L);
    return number;
}

static inline uint32_t walk_text(const walk *state, const char *text)
{
    return walk_check(state, snapshot_intern_text(state->result, text, strlen(text)));
}

static ALWAYS_INLINE void walk_link_node(const walk *state, uint32_t node, link_kind kind, uint32_t label)
{
    if (UNLIKELY(!snapshot_add_link(state->result, node, kind, label))) raise_no_memory(state->L);
}

/* roots.c */
void walk_link_roots(walk *state);
void walk_link_stack(walk *state, uint32_t node, lua_State *thread);

/* own_objects.c */
void walk_mark_own_objects(walk *state);

/* storages.c. The first is for the userdata at the top of the stack, whose node is open, or is GRAPH_NONE for garbage.
 */
void walk_link_storages(walk *state, uint32_t node, bool is_finalized);
void walk_count_garbage_holders(walk *state);
