/* Reads LuaJIT's stack, strings and tables without its API's cost. For the tuned path only, but for vm_number_hash. */
#pragma once

#include "core/compiler.h"
#include "lua/raise.h"
#include "lua/vm/layout.h"

/* The prototype of a Lua function. It serves as a table key, and as nothing else. */
static inline word vm_prototype(word function)
{
    return WORD(KIND_PROTOTYPE, ((vm_closure *)vm_object(function))->instructions - VM_PROTOTYPE_HEADER);
}

static inline uint32_t vm_ctype_of(word cdata)
{
    return ((const vm_cdata *)vm_object(cdata))->type;
}

static inline const uint8_t *vm_cdata_bytes(word cdata)
{
    return (const uint8_t *)((const vm_cdata *)vm_object(cdata))->bytes;
}

/* Adds `count` slots to the stack, for the caller to fill at once. */
static inline word *vm_push_slots(lua_State *L, int count)
{
    vm_thread *thread = vm_thread_of(L);
    if (UNLIKELY(thread->last - thread->top <= count)) raise_unless_stack_fits(L, count + 1);
    thread->top += count;
    return thread->top - count;
}

/* The slot of a positive stack index. */
static inline const word *vm_stack_slot(lua_State *L, int index)
{
    return vm_thread_of(L)->base + index - 1;
}

static inline word *vm_top_slot(lua_State *L)
{
    return vm_thread_of(L)->top - 1;
}

static inline word vm_pop(lua_State *L)
{
    return *--vm_thread_of(L)->top;
}

/* The array part's slots for `count` keys from `first`, to read or to store numbers in; null unless it has them all. */
static inline word *vm_item_slots(word table, uint32_t first, uint32_t count)
{
    vm_table *target = vm_object(table);
    return (uint64_t)first + count <= target->array_size ? target->array + first : NULL;
}

static inline uint32_t vm_rotate(uint32_t bits, unsigned by)
{
    return bits << by | bits >> (32 - by);
}

/* hashrot */
static inline uint32_t vm_mix(uint32_t low, uint32_t high)
{
    low = (low ^ high) - vm_rotate(high, 14);
    return (low ^ vm_rotate(high, 19)) - vm_rotate(low, 13);
}

/* hashnum: where the VM files a number key, before masking. It has no seed, which is why collisions.h exists. */
static inline uint32_t vm_number_hash(word number)
{
    return vm_mix((uint32_t)number, (uint32_t)(number >> 32) << 1);
}

/* Whether vm_get knows this kind of key. */
static inline bool vm_can_get(word key)
{
    return word_is(key, KIND_STRING) || word_is(key, KIND_FUNCTION) || word_is(key, KIND_TABLE) ||
           word_is(key, KIND_PROTOTYPE);
}

/* hashkey: the node where the search starts for a key of such a kind, or for a double that is not zero. */
static ALWAYS_INLINE vm_node *vm_home_of(const vm_table *table, word key)
{
    uint32_t hash = word_is(key, KIND_STRING) ? ((const vm_string *)vm_object(key))->id
                    : word_is_double(key)     ? vm_number_hash(key)
                                              : vm_mix((uint32_t)key, (uint32_t)(key >> 32));
    return &table->nodes[hash & table->node_mask];
}

/* Null if the table has no node for the key. */
static ALWAYS_INLINE const vm_node *vm_node_of(word table, word key)
{
    const vm_node *node = vm_home_of(vm_object(table), key);
    while (node && node->pair.key != key)
        node = node->next;
    return node;
}

/* In bytes, from the first node. The table has the key. */
static inline size_t vm_node_offset(word table, word key)
{
    return (size_t)((const char *)vm_node_of(table, key) - (const char *)((const vm_table *)vm_object(table))->nodes);
}

/* Its address, or 0. */
static ALWAYS_INLINE uintptr_t vm_metatable_of(word table)
{
    return (uintptr_t)((const vm_table *)vm_object(table))->metatable;
}

static ALWAYS_INLINE word vm_get(word table, word key)
{
    const vm_node *node = vm_node_of(table, key);
    return node ? node->pair.value : WORD_NIL;
}

/* Copies a string of under 32 bytes in fixed sizes that overlap, as a call to memcpy would cost more than the copy.
 * What it reads before the first byte is the string's own header. */
static ALWAYS_INLINE void vm_copy_short_string(uint8_t *to, const char *from, size_t size)
{
    if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
        return;
    }
    size_t head_size = size < 8 ? size : 8;
    uint64_t head;
    memcpy(&head, from + head_size - 8, 8);
    head >>= (0 - 8 * head_size) % 64;
    memcpy(to + size - head_size, from + size - 8, 8);
    memcpy(to, &head, 8);
}

/* The bytes of a string of under 8, with one byte of no meaning before them; and its length. */
static ALWAYS_INLINE bool vm_load_tiny_string(word value, uint64_t *bytes, size_t *length)
{
    const vm_string *string = vm_object(value);
    if (UNLIKELY(!word_is(value, KIND_STRING) || string->length >= sizeof *bytes)) return false;
    *length = string->length;
    memcpy(bytes, string->bytes + *length - sizeof *bytes, sizeof *bytes);
    *bytes >>= 56 - 8 * *length;
    return true;
}

/* In a heap that has been in use for a while, cache misses take most of the encoder's time. A table's parts mostly lie
 * just after it. */
static ALWAYS_INLINE void vm_prefetch(word value)
{
    enum {
        CACHE_LINE = 64
    };
    if (word_is_double(value)) return;
    const char *object = (const char *)vm_object(value) + offsetof(vm_string, length);
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch(object + line * CACHE_LINE);
}

static ALWAYS_INLINE void vm_prefetch_string(word value)
{
    if (word_is(value, KIND_STRING)) __builtin_prefetch(&((const vm_string *)vm_object(value))->length);
}

/* The next stage, for a table that has been prefetched itself. */
static ALWAYS_INLINE void vm_prefetch_nodes(word value)
{
    if (word_is(value, KIND_TABLE)) __builtin_prefetch(((const vm_table *)vm_object(value))->nodes);
}
