/* How the encoder and the decoder reach Lua values: as words, by either of two paths that give the same results.
 *
 * On the tuned path a word is the VM's own, and costs nothing to make. The codec must then anchor the words that it
 * still needs before it lets the collector, or any Lua code, run. On the portable path, which uses the public API
 * alone, a word holds an index into the table of anchors, so it is anchored from the start.
 *
 * Any function here may raise for lack of memory. Once the heap is open, none runs the collector unless it says so. */
#pragma once

#include "core/collections/buffer.h"
#include "lua/vm/objects.h"

typedef struct heap {
    lua_State *L;
    bool tuned;
    bool is_paused;
    int anchors; /* the stack index of the list of anchored values; 0 until it is needed */
    int anchor_count;
    uint64_t threshold; /* to restore after a pause */

    /* Only a portable reader uses these. */
    int indices;    /* the stack index of a table from value to its place among the anchors */
    buffer strings; /* heap_string, by that place */
    buffer items, nodes;
} heap;

typedef struct heap_string {
    const char *bytes;
    size_t length;
} heap_string;

/* Valid until the next table is viewed, or Lua code runs. heap_pair_in reads its hash part. */
typedef struct heap_table {
    const word *items; /* at the keys from 1, with nil for a hole */
    size_t item_count;
    word item_zero;
    const void *nodes;
    size_t node_count;
    word metatable;
} heap_table;

#define HEAP_NODE_OFFSET(index) ((index) * sizeof(vm_node))

/* The value is nil in an empty node, whose key must not be looked into. */
static ALWAYS_INLINE const word_pair *heap_pair_at(const heap_table *view, size_t offset)
{
    return (const void *)((const char *)view->nodes + offset);
}

static ALWAYS_INLINE const word_pair *heap_pair_in(const heap_table *view, size_t index)
{
    return heap_pair_at(view, HEAP_NODE_OFFSET(index));
}

/* Opens a heap inside a protected call. A portable heap pushes its tables. Only a reader may look into strings and
 * tables, and take one object's words to be equal. */
void heap_open_portable(heap *values, bool is_reader);

static inline void heap_open(heap *values, lua_State *L, bool tuned, bool is_reader)
{
    values->L = L;
    values->tuned = tuned;
    values->anchors = values->anchor_count = values->indices = 0;
    if (!tuned) heap_open_portable(values, is_reader);
}

/* Whether the collector is in a cycle, or due for one. Only for the tuned path. */
static inline bool heap_collector_is_behind(const heap *values)
{
    const vm_collector *collector = vm_thread_of(values->L)->collector;
    return collector->total + VM_STEP_BYTES >= collector->threshold;
}

/* Holds the collector back on the tuned path. Whoever made the protected call must resume it after an error. */
static inline void heap_pause(heap *values)
{
    if (!values->tuned || values->is_paused) return;
    vm_collector *collector = vm_thread_of(values->L)->collector;
    values->threshold = collector->threshold;
    values->is_paused = true;
    collector->threshold = INT64_MAX;
}

static inline void heap_resume(heap *values)
{
    if (values->is_paused) vm_thread_of(values->L)->collector->threshold = values->threshold;
    values->is_paused = false;
}

/* Pushes the list of anchors, unless that was done before. It must stay on the stack until the codec returns. */
void heap_start_anchoring(heap *values);

/* Keeps the objects among these words alive until the codec returns. Needs heap_start_anchoring first. */
void heap_anchor(heap *values, const word *words, size_t count);

/* The bytes that heap_free would free. */
static inline size_t heap_held(const heap *values)
{
    return values->strings.capacity + values->items.capacity + values->nodes.capacity;
}

void heap_free(heap *values);

void heap_push_portable(heap *values, word value);
word heap_pop_portable(heap *values);
void heap_view_portable(heap *values, word table, heap_table *view);

static inline void heap_push(heap *values, word value)
{
    if (LIKELY(values->tuned))
        *vm_push_slots(values->L, 1) = value;
    else
        heap_push_portable(values, value);
}

static inline word heap_pop(heap *values)
{
    return LIKELY(values->tuned) ? vm_pop(values->L) : heap_pop_portable(values);
}

static inline void heap_drop(heap *values, int count)
{
    if (LIKELY(values->tuned))
        vm_thread_of(values->L)->top -= count;
    else
        lua_pop(values->L, count);
}

/* The word of the value at a stack index. */
static inline word heap_word_at(heap *values, int index)
{
    if (LIKELY(values->tuned) && index > 0) return *vm_stack_slot(values->L, index);
    lua_pushvalue(values->L, index);
    return heap_pop(values);
}

enum {
    HEAP_INDEX_SHIFT = 7 /* spaces a portable heap's words out like addresses, as the encoder's address maps expect */
};

static inline heap_string heap_string_of(const heap *values, word string)
{
    if (UNLIKELY(!values->tuned))
        return BUFFER_ITEMS(heap_string, &values->strings)[((string & WORD_PAYLOAD) >> HEAP_INDEX_SHIFT) - 1];
    const vm_string *object = vm_object(string);
    return (heap_string){object->bytes, object->length};
}

static ALWAYS_INLINE heap_table heap_view_tuned(word table)
{
    const vm_table *object = vm_object(table);
    heap_table view = {
        .item_zero = WORD_NIL,
        .nodes = object->nodes,
        .node_count = (size_t)object->node_mask + 1,
        .metatable = object->metatable ? WORD(KIND_TABLE, (uintptr_t)object->metatable) : WORD_NIL,
    };
    if (object->array_size == 0) return view;
    view.item_zero = object->array[0];
    view.items = object->array + 1;
    view.item_count = object->array_size - 1;
    while (view.item_count > 0 && object->array[view.item_count] == WORD_NIL)
        view.item_count--;
    return view;
}

static inline void heap_view(heap *values, word table, heap_table *view)
{
    if (values->tuned)
        *view = heap_view_tuned(table);
    else
        heap_view_portable(values, table, view);
}

word heap_get_portable(heap *values, word table, word key);

/* A raw read. */
static inline word heap_get(heap *values, word table, word key)
{
    if (UNLIKELY(!values->tuned)) return heap_get_portable(values, table, key);
    if (vm_can_get(key)) return vm_get(table, key);
    word *slots = vm_push_slots(values->L, 2);
    slots[0] = table;
    slots[1] = key;
    lua_rawget(values->L, -2);
    vm_thread_of(values->L)->top = slots;
    return slots[1];
}

static inline word heap_get_item(heap *values, word table, uint32_t key)
{
    const word *slot = values->tuned ? vm_item_slots(table, key, 1) : NULL;
    if (slot) return *slot;
    if (values->tuned && heap_view_tuned(table).node_count == 1) return WORD_NIL;
    return heap_get(values, table, word_from_integer(key));
}

typedef enum heap_part {
    PART_IS_NATIVE,
    PART_ENVIRONMENT,
    PART_CELL,
    PART_UPVALUE
} heap_part;

word heap_part_portable(heap *values, word function, heap_part part, int slot);

static inline bool heap_is_lua_function(heap *values, word value)
{
    if (!word_is(value, KIND_FUNCTION)) return false;
    if (UNLIKELY(!values->tuned)) return heap_part_portable(values, value, PART_IS_NATIVE, 0) == WORD_FALSE;
    return ((const vm_header *)vm_object(value))->builtin == 0;
}

/* These three are for Lua functions, whose upvalues' slots count from 1. */
static inline word heap_environment(heap *values, word function)
{
    if (UNLIKELY(!values->tuned)) return heap_part_portable(values, function, PART_ENVIRONMENT, 0);
    return WORD(KIND_TABLE, (uintptr_t)((vm_closure *)vm_object(function))->environment);
}

static inline word heap_cell(heap *values, word function, int slot)
{
    if (UNLIKELY(!values->tuned)) return heap_part_portable(values, function, PART_CELL, slot);
    return WORD(KIND_CELL, (uintptr_t)((vm_closure *)vm_object(function))->cells[slot - 1]);
}

static inline word heap_upvalue(heap *values, word function, int slot)
{
    if (UNLIKELY(!values->tuned)) return heap_part_portable(values, function, PART_UPVALUE, slot);
    return *((vm_closure *)vm_object(function))->cells[slot - 1]->value;
}

void heap_set_portable(heap *values, word table, word key, word value);

/* A raw write. The key is not nil or NaN. */
static inline void heap_set(heap *values, word table, word key, word value)
{
    if (UNLIKELY(!values->tuned)) {
        heap_set_portable(values, table, key, value);
        return;
    }
    lua_State *L = values->L;
    word *slots = vm_push_slots(L, 3);
    slots[0] = table;
    slots[1] = key;
    slots[2] = value;
    lua_rawset(L, -3);
    vm_pop(L);
}

/* The same, and quicker if the key is new to a table with room for it. */
static ALWAYS_INLINE void heap_add(heap *values, word table, word key, word value)
{
    if (!values->tuned || !vm_add_pair(table, key, value)) heap_set(values, table, key, value);
}

/* The API makes it when the collector is due for a step, which it then takes. `no_nodes` is from vm_no_nodes. */
static ALWAYS_INLINE word heap_new_table(heap *values, void *no_nodes, uint32_t items, uint32_t pairs)
{
    if (values->tuned && vm_can_make_table(items) && !vm_collector_is_due(values->L))
        return vm_new_table(values->L, no_nodes, items, pairs);
    lua_createtable(values->L, (int)items, (int)pairs);
    return heap_pop(values);
}

static inline void heap_set_metatable(heap *values, word table, word metatable)
{
    if (LIKELY(values->tuned && vm_store_metatable(table, metatable))) return;
    heap_push(values, table);
    heap_push(values, metatable);
    lua_setmetatable(values->L, -2);
    lua_pop(values->L, 1);
}

/* Of a function or a coroutine. */
static inline void heap_set_environment(heap *values, word object, word table)
{
    heap_push(values, object);
    heap_push(values, table);
    lua_setfenv(values->L, -2);
    heap_drop(values, 1);
}

static inline void heap_set_item(heap *values, word table, uint32_t key, word value)
{
    if (UNLIKELY(!values->tuned || !vm_store_item(table, key, value)))
        heap_set(values, table, word_from_double(key), value);
}

/* A number that changes when the set of objects among a table's values does. It stays valid between calls. */
uint64_t heap_fingerprint(heap *values, word table);

/* The same for the functions in the table at a positive index. It needs no open heap, and never raises. */
uint64_t heap_function_fingerprint(lua_State *L, bool tuned, int index);
