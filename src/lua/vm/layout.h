/* LuaJIT's structures in a 64-bit build with GC64, in declarations of our own. Beside each stand its names in LuaJIT's
 * lj_obj.h. No code outside this folder names anything that is declared here. */
#pragma once

#include <lua.h>

#include "lua/vm/word.h"

/* GCHeader, and the two bytes that follow it in GCtab, GCfuncL and GCupval. */
typedef struct vm_header {
    struct vm_header *older; /* nextgc */
    uint8_t colour;          /* marked */
    uint8_t kind;            /* gct */
    union {
        uint8_t absent_metamethods; /* GCtab.nomm: a cache, which every new key or value must clear */
        uint8_t builtin;            /* GCfuncL.ffid: 0 if it is written in Lua */
        uint8_t is_closed;          /* GCupval.closed: it holds its value itself */
    };
    union {
        uint8_t inner_slots; /* GCtab.colo: the size of an array part in the table's own block */
        uint8_t cell_count;  /* GCfuncL.nupvalues */
        uint8_t is_constant; /* GCupval.immutable: the compiler may fold it */
    };
} vm_header;

/* GCstr */
typedef struct vm_string {
    uint32_t header[3];
    uint32_t id; /* sid: what tables hash */
    uint32_t hash;
    uint32_t length; /* len */
    char bytes[];
} vm_string;

/* Node. It is empty if its value is nil, and its key may then be dead. */
typedef struct vm_node {
    word_pair pair; /* val, key */
    struct vm_node *next;
} vm_node;

/* GCtab */
typedef struct vm_table {
    vm_header header;
    word *array;        /* from the key 0 */
    uint64_t gray_list; /* gclist */
    struct vm_table *metatable;
    vm_node *nodes;          /* node */
    uint32_t array_size;     /* asize */
    uint32_t node_mask;      /* hmask */
    vm_node *free_nodes_end; /* freetop: a key that collides gets the next unused node below it */
} vm_table;

/* GCupval */
typedef struct vm_cell {
    vm_header header;
    word closed_value;  /* tv */
    uint64_t next_open; /* next */
    word *value;        /* v */
    uint32_t origin;    /* dhash: the compiler takes cells that differ in it to be distinct */
} vm_cell;

/* GCfuncL */
typedef struct vm_closure {
    vm_header header;
    vm_table *environment; /* env */
    uint64_t gray_list;    /* gclist */
    uint64_t instructions; /* pc: their address; the prototype's header stands just before them */
    vm_cell *cells[];      /* uvptr */
} vm_closure;

/* GCcdata */
typedef struct vm_cdata {
    struct vm_header *older;
    uint8_t colour, kind;
    uint16_t type; /* ctypeid */
    uint64_t bytes[];
} vm_cdata;

/* The start of global_State, with that of its GCState. */
typedef struct vm_collector {
    lua_Alloc allocate; /* allocf */
    void *context;      /* allocd */
    uint64_t total;
    uint64_t threshold; /* the collector steps when the total reaches it */
    uint8_t white;      /* currentwhite: has the colour of new objects */
    vm_header *newest;  /* root: of all objects but strings and userdata */
} vm_collector;

/* The start of lua_State. */
typedef struct vm_thread {
    uint64_t header[2];
    vm_collector *collector; /* glref */
    uint64_t gray_list;      /* gclist */
    word *base;
    word *top;
    word *last; /* maxstack */
} vm_thread;

enum {
    VM_WHITES = 0x03,         /* LJ_GC_WHITES */
    VM_BLACK = 0x04,          /* LJ_GC_BLACK: the collector will not look at the object again in this cycle */
    VM_UNUSUAL_CDATA = 0x90,  /* LJ_GC_CDATA_FIN and cdataisv: it has a finalizer, or a block of its own layout */
    VM_STEP_BYTES = 1024,     /* GCSTEPSIZE: within a cycle, the threshold is at most this far ahead */
    VM_INNER_SLOTS = 16,      /* LJ_MAX_COLOSIZE: the largest array part that lies in its table's block */
    VM_PROTOTYPE_HEADER = 104 /* sizeof(GCproto) */
};

/* These two are casts, and check nothing. */
static inline void *vm_object(word value)
{
    return (void *)(uintptr_t)(value & WORD_PAYLOAD);
}

static inline vm_thread *vm_thread_of(lua_State *L)
{
    return (vm_thread *)L;
}
