/* Makes and fills tables, closures and cells as the VM does, without its API's cost. For the tuned path only.
 *
 * The memory comes from the state's own allocator and is counted by its collector, which frees these objects like any
 * others. Nothing here runs the collector, so a new object is safe until the next call that does. A function that
 * returns false has changed nothing, and the caller then goes through the API. */
#pragma once

#include "lua/raise.h"
#include "lua/vm/access.h"

static ALWAYS_INLINE void *vm_allocate(lua_State *L, size_t size)
{
    vm_collector *collector = vm_thread_of(L)->collector;
    void *block = collector->allocate(collector->context, NULL, 0, size);
    if (UNLIKELY(!block)) raise_no_memory(L);
    collector->total += size;
    return block;
}

/* Before anything else can fail, the caller fills in what tells the collector the object's size. */
static ALWAYS_INLINE void *vm_new_object(lua_State *L, word_kind kind, size_t size)
{
    vm_collector *collector = vm_thread_of(L)->collector;
    vm_header *object = vm_allocate(L, size);
    object->older = collector->newest;
    object->colour = collector->white & VM_WHITES;
    object->kind = (uint8_t)kind;
    collector->newest = object;
    return object;
}

/* Tables */

/* Of the size of a hash part for some pairs. */
static inline unsigned vm_hash_bits(uint32_t pairs)
{
    return pairs <= 2 ? 1 : 32 - (unsigned)__builtin_clz(pairs - 1);
}

static ALWAYS_INLINE void vm_add_nodes(lua_State *L, vm_table *table, uint32_t count)
{
    vm_node *nodes = vm_allocate(L, count * sizeof *nodes);
    for (uint32_t i = 0; i < count; i++)
        nodes[i] = (vm_node){{WORD_NIL, WORD_NIL}, NULL};
    table->nodes = nodes;
    table->free_nodes_end = nodes + count;
    table->node_mask = count - 1;
}

/* nilnode: the hash part, always empty, of every table that has none. May run the collector, and may raise. */
static inline void *vm_no_nodes(lua_State *L)
{
    lua_newtable(L);
    return ((const vm_table *)vm_object(vm_pop(L)))->nodes;
}

/* What a table takes, in bytes. */
static inline uint64_t vm_table_size(uint32_t items, uint32_t pairs)
{
    return sizeof(vm_table) + (items ? (items + UINT64_C(1)) * sizeof(word) : 0) +
           (pairs ? (uint64_t)sizeof(vm_node) << vm_hash_bits(pairs) : 0);
}

static inline bool vm_can_make_table(uint32_t items)
{
    return items < VM_INNER_SLOTS;
}

static inline bool vm_collector_is_due(lua_State *L)
{
    return vm_thread_of(L)->collector->total >= vm_thread_of(L)->collector->threshold;
}

/* Needs vm_can_make_table. */
static ALWAYS_INLINE word vm_new_table(lua_State *L, void *no_nodes, uint32_t items, uint32_t pairs)
{
    uint32_t slots = items ? items + 1 : 0;
    vm_table *table = vm_new_object(L, KIND_TABLE, sizeof *table + slots * sizeof(word));
    word *array = (word *)(table + 1);
    table->header.absent_metamethods = 0;
    table->header.inner_slots = (uint8_t)slots;
    table->array = slots ? array : NULL;
    table->array_size = slots;
    table->metatable = NULL;
    table->nodes = table->free_nodes_end = no_nodes;
    table->node_mask = 0;
    for (uint32_t i = 0; i < slots; i++) {
        array[i] = WORD_NIL;
        KEEP_AS_LOOP;
    }
    if (pairs > 0) vm_add_nodes(L, table, 1U << vm_hash_bits(pairs));
    return WORD(KIND_TABLE, (uintptr_t)table);
}

/* Stores into the array part, unless the key lies outside it or the collector would have to be told. */
static inline bool vm_store_item(word table, uint32_t key, word value)
{
    vm_table *target = vm_object(table);
    if (UNLIKELY(key >= target->array_size || (target->header.colour & VM_BLACK))) return false;
    target->array[key] = value;
    return true;
}

/* Stores under a key that the node at `index` has, unless that has changed or the collector would have to be told. */
static ALWAYS_INLINE bool vm_store_field(word table, uint32_t index, word key, word value)
{
    vm_table *target = vm_object(table);
    if (UNLIKELY(index > target->node_mask || target->nodes[index].pair.key != key ||
                 (target->header.colour & VM_BLACK)))
        return false;
    target->header.absent_metamethods = 0;
    target->nodes[index].pair.value = value;
    return true;
}

/* Adds a key whose home has never been used, and which no chain can therefore hold. A number may belong in an array
 * part, and zero has two forms. */
static ALWAYS_INLINE bool vm_add_pair(word table, word key, word value)
{
    vm_table *target = vm_object(table);
    if (UNLIKELY(!word_is(key, KIND_STRING)) &&
        (word_is_double(key) ? target->array_size > 0 || key << 1 == 0 : !vm_can_get(key)))
        return false;
    vm_node *home = vm_home_of(target, key);
    if (home->pair.key != WORD_NIL || target->node_mask == 0 || (target->header.colour & VM_BLACK)) return false;
    target->header.absent_metamethods = 0;
    home->pair.key = key;
    home->pair.value = value;
    return true;
}

static inline bool vm_store_metatable(word table, word metatable)
{
    vm_table *target = vm_object(table);
    if (UNLIKELY(target->header.colour & VM_BLACK)) return false;
    target->metatable = vm_object(metatable);
    return true;
}

/* Where the VM put a string key, which is as good in any other hash part of that size with the same keys. */
typedef struct vm_place {
    uint16_t node;
    int16_t to_next; /* in nodes; 0 at the end of a chain */
} vm_place;

/* The table has the key. */
static inline vm_place vm_place_of(word table, word string)
{
    const vm_node *nodes = ((const vm_table *)vm_object(table))->nodes, *node = vm_node_of(table, string);
    return (vm_place){(uint16_t)(node - nodes), (int16_t)(node->next ? node->next - node : 0)};
}

/* Puts all its keys into a new table, each with nil for its value. */
static ALWAYS_INLINE void vm_place_keys(word table, const word *keys, const vm_place *places, uint32_t count)
{
    vm_node *nodes = ((vm_table *)vm_object(table))->nodes;
    for (uint32_t i = 0; i < count; i++) {
        vm_node *node = nodes + places[i].node;
        *node = (vm_node){{WORD_NIL, keys[i]}, places[i].to_next ? node + places[i].to_next : NULL};
    }
}

/* FFI data */

/* Whether vm_new_cdata can make others like this one, which the FFI made from these bytes. */
static inline bool vm_can_make_cdata(word model, const uint8_t *bytes, size_t size)
{
    return word_is(model, KIND_CDATA) &&
           !(((const vm_cdata *)vm_object(model))->colour & (VM_HAS_FINALIZER | VM_VARIABLE_SIZE)) &&
           memcmp(vm_cdata_bytes(model), bytes, size) == 0;
}

static ALWAYS_INLINE word vm_new_cdata(lua_State *L, uint32_t type, const uint8_t *bytes, size_t size)
{
    vm_cdata *cdata = vm_new_object(L, KIND_CDATA, sizeof *cdata + size);
    cdata->type = (uint16_t)type;
    memcpy(cdata->bytes, bytes, size);
    return WORD(KIND_CDATA, (uintptr_t)cdata);
}

/* Closures */

/* A cell that holds nil, and that the compiler neither folds nor takes to be distinct from those like `model`. */
static ALWAYS_INLINE vm_cell *vm_new_cell(lua_State *L, const vm_cell *model)
{
    vm_cell *cell = vm_new_object(L, KIND_NOTE, sizeof *cell);
    cell->header.is_closed = 1;
    cell->header.is_constant = 0;
    cell->closed_value = WORD_NIL;
    cell->value = &cell->closed_value;
    cell->origin = model->origin;
    return cell;
}

/* A closure with the prototype and the environment of `model`, and with new cells. If memory runs short between those,
 * nothing reaches the closure, so the collector frees it without a look at them. */
static ALWAYS_INLINE word vm_new_closure(lua_State *L, word model)
{
    const vm_closure *from = vm_object(model);
    uint8_t cell_count = from->header.cell_count;
    vm_closure *closure = vm_new_object(L, KIND_FUNCTION, sizeof *closure + cell_count * sizeof(vm_cell *));
    closure->header.builtin = 0;
    closure->header.cell_count = cell_count;
    closure->environment = from->environment;
    closure->instructions = from->instructions;
    for (unsigned i = 0; i < cell_count; i++)
        closure->cells[i] = vm_new_cell(L, from->cells[i]);
    return WORD(KIND_FUNCTION, (uintptr_t)closure);
}

static ALWAYS_INLINE bool vm_origins_differ(word function, int slot, word other, int others_slot)
{
    return ((const vm_closure *)vm_object(function))->cells[slot - 1]->origin !=
           ((const vm_closure *)vm_object(other))->cells[others_slot - 1]->origin;
}

static ALWAYS_INLINE bool vm_share_cell(word function, int slot, word owner, int owners_slot)
{
    vm_closure *closure = vm_object(function);
    if (UNLIKELY(closure->header.colour & VM_BLACK || vm_origins_differ(function, slot, owner, owners_slot)))
        return false;
    closure->cells[slot - 1] = ((const vm_closure *)vm_object(owner))->cells[owners_slot - 1];
    return true;
}

static ALWAYS_INLINE bool vm_store_upvalue(word function, int slot, word value)
{
    vm_cell *cell = ((vm_closure *)vm_object(function))->cells[slot - 1];
    if (UNLIKELY(cell->header.colour & VM_BLACK)) return false;
    *cell->value = value;
    return true;
}
