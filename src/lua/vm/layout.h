/* All that holdall knows of LuaJIT's layout, in declarations of our own: a 64-bit build with GC64. Only vm_number_hash
 * may be used before vm_is_known has said yes. vm_objects.h writes what is declared here. */
#ifndef HOLDALL_LUA_VM_LAYOUT_H
#define HOLDALL_LUA_VM_LAYOUT_H

#include <lua.h>

#include "core/compiler.h"
#include "lua/raise.h"
#include "lua/vm/word.h"

typedef struct vm_header {
    struct vm_header *older; /* in the collector's list */
    uint8_t colour;
    uint8_t kind;
    union {
        uint8_t absent_metamethods; /* of a table: a cache, which every new key or value must clear */
        uint8_t builtin;            /* of a function: 0 if it is written in Lua */
        uint8_t is_closed;          /* of a cell: it holds its value itself */
    };
    union {
        uint8_t inner_slots; /* of a table: the size of an array part in the table's own block */
        uint8_t cell_count;  /* of a function */
        uint8_t is_constant; /* of a cell: the compiler may fold it */
    };
} vm_header;

typedef struct vm_string {
    uint32_t header[3];
    uint32_t id; /* what tables hash */
    uint32_t hash;
    uint32_t length;
    char bytes[];
} vm_string;

/* Empty if its value is nil, and its key may then be dead. */
typedef struct vm_node {
    word value;
    word key;
    struct vm_node *next;
} vm_node;

typedef struct vm_table {
    vm_header header;
    word *array; /* from the key 0 */
    uint64_t gray_list;
    struct vm_table *metatable;
    vm_node *nodes;
    uint32_t array_size;
    uint32_t node_mask;
    vm_node *free_nodes_end; /* a key that collides gets the next unused node below it */
} vm_table;

typedef struct vm_cell {
    vm_header header;
    word closed_value;
    uint64_t next_open;
    word *value;
    uint32_t origin; /* the compiler takes cells that differ in it to be distinct */
} vm_cell;

typedef struct vm_closure {
    vm_header header;
    vm_table *environment;
    uint64_t gray_list;
    uint64_t instructions; /* their address; the prototype's header stands just before them */
    vm_cell *cells[];
} vm_closure;

typedef struct vm_collector {
    lua_Alloc allocate;
    void *context;
    uint64_t total;
    uint64_t threshold; /* the collector steps when the total reaches it */
    uint8_t white;      /* has the colour of new objects */
    vm_header *newest;  /* of all objects but strings and userdata */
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
    VM_WHITES = 0x03,
    VM_BLACK = 0x04,      /* the colour of an object that the collector will not look at again in this cycle */
    VM_STEP_BYTES = 1024, /* within a cycle, the threshold is at most this far ahead */
    VM_INNER_SLOTS = 16,  /* the largest array part that lies in its table's block */
    VM_PROTOTYPE_HEADER = 104
};

/* Compares every declaration here with what the public API shows of the running VM. It reads no address that it has
 * not first confirmed. For lack of memory it may raise, or say no. */
bool vm_is_known(lua_State *L);

/* The one node, always empty, that serves every table without a hash part. May run the collector, and may raise. */
vm_node *vm_no_nodes(lua_State *L);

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
    if (UNLIKELY(thread->last - thread->top <= count)) raise_unless_stack_fits(L, count + 1);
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

static inline uint32_t vm_rotate(uint32_t bits, unsigned by)
{
    return bits << by | bits >> (32 - by);
}

static inline uint32_t vm_mix(uint32_t low, uint32_t high)
{
    low = (low ^ high) - vm_rotate(high, 14);
    return (low ^ vm_rotate(high, 19)) - vm_rotate(low, 13);
}

/* Where the VM files a number key, before masking. It has no seed, which is why collisions.h exists. */
static inline uint32_t vm_number_hash(word number)
{
    return vm_mix((uint32_t)number, (uint32_t)(number >> 32) << 1);
}

/* Whether vm_home_of knows this kind of key. */
static inline bool vm_can_get(word key)
{
    return word_is(key, KIND_STRING) || word_is(key, KIND_FUNCTION) || word_is(key, KIND_TABLE) ||
           word_is(key, KIND_PROTOTYPE);
}

/* The node where the search for a key starts. */
static ALWAYS_INLINE vm_node *vm_home_of(const vm_table *table, word key)
{
    uint32_t hash = word_is(key, KIND_STRING) ? ((const vm_string *)vm_object(key))->id
                                              : vm_mix((uint32_t)key, (uint32_t)(key >> 32));
    return &table->nodes[hash & table->node_mask];
}

/* Null if the table has no node for the key. */
static ALWAYS_INLINE const vm_node *vm_node_of(word table, word key)
{
    const vm_node *node = vm_home_of(vm_object(table), key);
    while (node && node->key != key)
        node = node->next;
    return node;
}

static ALWAYS_INLINE word vm_get(word table, word key)
{
    const vm_node *node = vm_node_of(table, key);
    return node ? node->value : WORD_NIL;
}

#endif
