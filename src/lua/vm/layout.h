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

/* GCudata */
typedef struct vm_userdata {
    vm_header header; /* its `builtin` is udtype */
    vm_table *environment;
    uint32_t length; /* len */
    vm_table *metatable;
    uint64_t alignment;
} vm_userdata;

/* SBuf; with the rest, the SBufExt that is the payload of a string.buffer. */
typedef struct vm_buffer {
    uintptr_t write, end, start; /* w, e, b */
    uintptr_t flags;             /* the low bits of L */
    vm_header *source;           /* cowref */
    uintptr_t read;              /* r */
    vm_header *dictionaries[2];  /* dict_str, dict_mt */
    int depth;
} vm_buffer;

/* GCcdata */
typedef struct vm_cdata {
    uint64_t older;
    uint8_t colour, kind;
    uint16_t type; /* ctypeid */
    uint64_t bytes[];
} vm_cdata;

/* GCcdataVar, which stands before a cdata of variable size. */
typedef struct vm_cdata_prefix {
    uint16_t offset, extra;
    uint32_t length; /* len */
} vm_cdata_prefix;

/* CType */
typedef struct vm_ctype {
    uint32_t info, size;
    uint16_t sibling, next; /* sib */
    vm_header *name;
} vm_ctype;

/* The start of CTState. */
typedef struct vm_ctypes {
    vm_ctype *types;          /* tab */
    uint32_t count, capacity; /* top, sizetab */
    void *thread, *collector; /* L, g */
    vm_table *first_table;    /* until 2024 `finalizer`, which is its own metatable; since then `miscmap` */
} vm_ctypes;

/* The start of GCproto. */
typedef struct vm_code {
    uint64_t header[4];
    vm_header **constants; /* k: objects stand below this address, and numbers above */
    uint64_t upvalues;     /* uv */
    uint32_t object_count; /* sizekgc */
    uint32_t number_count; /* sizekn */
    uint32_t size;         /* sizept */
    uint16_t flags;        /* with sizeuv */
    uint16_t trace;
    vm_header *chunk_name;
} vm_code;

/* IRIns. A constant of 64 bits takes the next one too. */
typedef union vm_instruction {
    struct {
        uint32_t operands; /* op12 */
        uint8_t type, opcode;
    };
    vm_header *object; /* gcr */
} vm_instruction;

/* GCtrace. Its instructions, snapshots and their entries follow it in its block. */
typedef struct vm_trace {
    uint64_t older;
    uint16_t colour_and_kind;
    uint16_t snapshot_count; /* nsnap */
    uint32_t end;            /* nins */
    uint64_t unused[2];
    uintptr_t instructions;       /* ir: where the instruction 0 would be */
    uint32_t first, entry_count;  /* nk, nsnapmap */
    uintptr_t snapshots, entries; /* snap, snapmap */
    vm_header *start_code;        /* startpt */
    uint64_t machine_code[4];
    uint16_t number, link, root, next_root, next_side; /* traceno, link, root, nextroot, nextside */
    uint32_t flags;
} vm_trace;

/* The part of global_State from `strempty` on. */
typedef struct vm_globals {
    uint32_t empty_string[6], modes[2];
    vm_header **strings;  /* str.tab */
    uint32_t string_mask; /* str.mask */
    uint32_t string_state[5];
    uint64_t activity;    /* vmstate */
    void *main_thread;    /* mainthref */
    uintptr_t scratch[3]; /* tmpbuf: w, e, b */
} vm_globals;

/* The part of global_State from `ctype_state` on. */
typedef struct vm_roots {
    vm_ctypes *ctypes;
    uint64_t random_state[4]; /* prng */
    vm_header *objects[];     /* gcroot: metamethods' names, base metatables, io's files, and since 2024 finalizers */
} vm_roots;

/* The start of global_State, with that of its GCState. */
typedef struct vm_collector {
    lua_Alloc allocate; /* allocf */
    void *context;      /* allocd */
    uint64_t total;
    uint64_t threshold; /* the collector steps when the total reaches it */
    uint8_t white;      /* currentwhite: has the colour of new objects */
    vm_header *newest;  /* root: of all objects but strings and userdata */
} vm_collector;

/* What follows that in GCState. */
typedef struct vm_collector_lists {
    uint64_t sweep, gray, gray_again, weak;
    vm_header *to_finalize; /* mmudata: a ring */
} vm_collector_lists;

/* The start of lua_State. */
typedef struct vm_thread {
    uint64_t header[2];
    vm_collector *collector; /* glref */
    uint64_t gray_list;      /* gclist */
    word *base;
    word *top;
    word *last; /* maxstack */
} vm_thread;

/* What follows that in lua_State. */
typedef struct vm_thread_stack {
    word *slots; /* stack */
    uint64_t open_cells, environment, c_frame;
    uint32_t size; /* stacksize */
} vm_thread_stack;

enum {
    VM_WHITES = 0x03,         /* LJ_GC_WHITES */
    VM_BLACK = 0x04,          /* LJ_GC_BLACK: the collector will not look at the object again in this cycle */
    VM_FINALIZED = 0x08,      /* LJ_GC_FINALIZED: a userdata's finalizer has run, or is due */
    VM_HAS_FINALIZER = 0x10,  /* LJ_GC_CDATA_FIN */
    VM_VARIABLE_SIZE = 0x80,  /* cdataisv */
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
