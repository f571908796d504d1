/* All that holdall knows of LuaJIT's insides, in declarations of our own: a 64-bit build with GC64. Only vm_number_hash
 * may be used before vm_is_known has said yes. Hash parts are read, and never written. */
#ifndef HOLDALL_LUA_VM_H
#define HOLDALL_LUA_VM_H

#include <lua.h>

#include "core/compiler.h"
#include "lua/codec/word.h"

typedef struct vm_string {
    uint64_t header[2];
    uint32_t hash;
    uint32_t length;
    char bytes[];
} vm_string;

/* Empty if its value is nil, and its key may then be dead. */
typedef struct vm_node {
    word value;
    word key;
    uint64_t next;
} vm_node;

typedef struct vm_table {
    uint64_t next;
    uint8_t colour;
    word *array; /* from the key 0 */
    uint64_t gray_list;
    struct vm_table *metatable;
    vm_node *nodes;
    uint32_t array_size;
    uint32_t node_mask;
} vm_table;

typedef struct vm_cell {
    uint64_t header[4];
    word *value;
} vm_cell;

typedef struct vm_closure {
    uint64_t header[2];
    vm_table *environment;
    uint64_t gray_list;
    uint64_t instructions; /* their address; the prototype's header stands just before them */
    vm_cell *cells[];
} vm_closure;

typedef struct vm_collector {
    uint64_t allocator[2];
    uint64_t total;
    uint64_t threshold; /* the collector steps when the total reaches it */
} vm_collector;

typedef struct vm_thread {
    uint64_t header[2];
    vm_collector *collector;
    uint64_t gray_list;
    word *base;
    word *top;
    word *last;
} vm_thread;

enum {
    VM_BLACK = 0x04,      /* the colour of an object that the collector will not look at again in this cycle */
    VM_STEP_BYTES = 1024, /* within a cycle, the threshold is at most this far ahead */
    VM_PROTOTYPE_HEADER = 104
};

/* Compares every declaration here with what the public API shows of the running VM. It reads no address that it has
 * not first confirmed. May raise for lack of memory. */
bool vm_is_known(lua_State *L);

/* The main thread of the state that `L` belongs to, or null if it is not where LuaJIT has always put it. */
lua_State *vm_main_thread(lua_State *L);

static inline void *vm_object(word value)
{
    return (void *)(uintptr_t)(value & WORD_PAYLOAD); // NOLINT(performance-no-int-to-ptr): words hold addresses
}

static inline vm_thread *vm_thread_of(lua_State *L)
{
    return (vm_thread *)L;
}

/* The prototype of a Lua function. It serves as a table key, and as nothing else. */
static inline word vm_prototype(word function)
{
    return WORD(KIND_PROTOTYPE, ((vm_closure *)vm_object(function))->instructions - VM_PROTOTYPE_HEADER);
}

/* Adds `count` slots to the stack, for the caller to fill at once. */
static inline word *vm_push_slots(lua_State *L, int count)
{
    vm_thread *thread = vm_thread_of(L);
    if (UNLIKELY(thread->last - thread->top <= count)) lua_checkstack(L, count + 1);
    thread->top += count;
    return thread->top - count;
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

/* Stores into the array part, unless the key lies outside it or the collector would have to be told. */
static inline bool vm_store_item(word table, uint32_t key, word value)
{
    vm_table *target = vm_object(table);
    if (UNLIKELY(key >= target->array_size || (target->colour & VM_BLACK))) return false;
    target->array[key] = value;
    return true;
}

static inline uint32_t vm_rotate(uint32_t bits, unsigned by)
{
    return bits << by | bits >> (32 - by);
}

/* Where the VM files a number key, before masking. It has no seed, which is why collisions.h exists. */
static inline uint32_t vm_number_hash(word number)
{
    uint32_t high = (uint32_t)(number >> 32) << 1, low = ((uint32_t)number ^ high) - vm_rotate(high, 14);
    return (low ^ vm_rotate(high, 19)) - vm_rotate(low, 13);
}

#endif
