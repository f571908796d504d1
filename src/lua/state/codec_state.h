/* What the codec keeps for each Lua state: which path it takes, spare scratch memory, and its way to
 * holdall.codec.policy, the Lua module that decides what goes by name and that runs hooks. */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

#include "lua/state/coroutine_state.h"
#include "lua/state/huge_blocks.h"
#include "lua/state/key_cache.h"
#include "lua/vm/heap.h"

/* The fields of holdall.codec.policy, which says what each is. */
// clang-format off
#define POLICY_ENTRIES(X) \
    X(GLOBAL_TABLE) X(LOADED) X(NAMED) X(REGISTERED) X(HOOKED) X(OVERLAYS) \
    X(PROTOTYPES) X(STRIPPED_PROTOTYPES) X(FACTORIES) X(REFRESH) X(DESCRIBE) X(REPLACE) \
    X(PROTOTYPE) X(GLOBALS) X(REFUSE) X(FACTORY) X(LEAF) X(TENSOR) \
    X(CREATE) X(COMPLETE) X(OVERLAY) X(DEFINE) X(CHECK_OVERLAY) X(CELL) X(CELL_MODEL) \
    X(SIDE_TABLES) X(CALL_KEY) X(INDEX_KEY) X(LOCAL) X(END_JOB) X(KEEP_SERVICES) X(FALLBACKS) \
    X(TYPENAME_KEY) X(METATABLE_KEY) X(NAMES) X(VALUES) X(PLAIN_CTYPES) X(INDEXED)
// clang-format on
#define POLICY_CONSTANT(name) POLICY_##name,

typedef enum policy_entry {
    POLICY_ENTRIES(POLICY_CONSTANT) POLICY_ENTRY_COUNT
} policy_entry;

enum {
    TABLE_FILTER_BITS = 32768
};

typedef struct codec_state codec_state;

/* The work of one encoding or decoding, which runs as a protected call. */
typedef int (*codec_task)(lua_State *L, void *context);

/* Scratch memory that waits for the next call. */
typedef struct codec_spare {
    void *scratch;
    void (*dispose)(void *scratch);
} codec_spare;

struct codec_state {
    bool tuned;
    bool is_closed;
    bool has_policy;
    bool has_named_tables;
    bool has_integers;            /* beside doubles, in the VM */
    bool has_torch;               /* whose classes no index lists */
    uint64_t loaded_fingerprint;  /* of package.loaded, when the index of names was made */
    uint64_t indexed_fingerprint; /* of the weak table of its modules, likewise */
    uint64_t unpaid_bytes;        /* decoded since the collector was last seen to have caught up */
    char vm_version[64];          /* of the running VM, which may not be that of the headers */
    void *no_nodes;               /* from vm_no_nodes, on the tuned path */
    codec_spare spare_encoder, spare_decoder;
    huge_blocks huge_blocks;
    key_cache keys;
    coroutine_state coroutines;
    uint64_t named_tables[TABLE_FILTER_BITS / 64]; /* a bit for each, by its address */
    int nesting;                                   /* tasks that have not ended */
    codec_task task;
    void *context;
    int runner; /* a registry reference, as are the following */
    int policy[POLICY_ENTRY_COUNT];
    word runner_word, policy_words[POLICY_ENTRY_COUNT]; /* the same values, for the tuned path */
};

/* Makes the state on first use, which runs the self-test. It lives as long as the Lua state. */
codec_state *codec_state_get(lua_State *L);

/* Frees the scratch memory that waits for the next call. */
void codec_state_drop_spares(codec_state *state);

/* Loads holdall.codec.policy, which runs Lua code. */
COLD void codec_state_load_policy(lua_State *L, codec_state *state);

static inline void codec_state_push(lua_State *L, codec_state *state, policy_entry entry)
{
    if (UNLIKELY(!state->has_policy)) codec_state_load_policy(L, state);
    if (LIKELY(state->tuned))
        *vm_push_slots(L, 1) = state->policy_words[entry];
    else
        lua_rawgeti(L, LUA_REGISTRYINDEX, state->policy[entry]);
}

static inline word codec_state_word(codec_state *state, heap *values, policy_entry entry)
{
    if (LIKELY(state->tuned && state->has_policy)) return state->policy_words[entry];
    codec_state_push(values->L, state, entry);
    return heap_pop(values);
}

static inline size_t codec_state_filter_bit(uint64_t address)
{
    return (size_t)(address >> 6) % TABLE_FILTER_BITS;
}

/* A table without functions may still have a name. On the tuned path, this spares nearly all others the look-up. */
static inline bool codec_state_filter_has(const codec_state *state, word table)
{
    size_t bit = codec_state_filter_bit(table);
    return state->named_tables[bit / 64] >> bit % 64 & 1;
}

static inline bool codec_state_may_have_name(const codec_state *state, word table)
{
    return state->has_named_tables && (!state->tuned || codec_state_filter_has(state, table));
}

/* Pushes the function for codec_state_run. The task's arguments go above it. */
static inline void codec_state_push_runner(lua_State *L, const codec_state *state)
{
    if (LIKELY(state->tuned))
        *vm_push_slots(L, 1) = state->runner_word;
    else
        lua_rawgeti(L, LUA_REGISTRYINDEX, state->runner);
}

/* Runs `task` as lua_pcall would, and returns its status. Never raises. */
static inline int codec_state_run(lua_State *L, codec_state *state, codec_task task, void *context, int arguments,
                                  int results)
{
    /* A debug hook may use holdall between the call and the task's start. */
    codec_task outer_task = state->task;
    void *outer_context = state->context;
    state->task = task;
    state->context = context;
    state->nesting++;
    int status = lua_pcall(L, arguments, results, 0);
    state->nesting--;
    huge_blocks_end(&state->huge_blocks, L);
    state->task = outer_task;
    state->context = outer_context;
    return status;
}

/* Raises the error of a task that failed. */
COLD _Noreturn void codec_state_raise(lua_State *L, int status);

/* Takes the spare scratch memory, or makes `size` zeroed bytes; raises if it cannot. */
void *codec_spare_take(lua_State *L, codec_spare *spare, size_t size);

/* Keeps scratch memory that holds `bytes` in all for the next call, or disposes of it if that is much. */
void codec_spare_return(const codec_state *state, codec_spare *spare, codec_spare scratch, size_t bytes);
