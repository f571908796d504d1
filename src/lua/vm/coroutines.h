/* Reads the frames of a suspended coroutine, and builds new ones. For the tuned path only, and only with facts that
 * coroutine_facts_learn has given. Any function that takes `L` may raise for lack of memory, and none runs the
 * collector unless it says so. */
#pragma once

#include <lua.h>

#include "core/bytecode/call_site.h"
#include "lua/vm/word.h"

typedef enum builtin_name {
    BUILTIN_YIELD,
    BUILTIN_PCALL,
    BUILTIN_XPCALL,
    BUILTIN_WRAPPER, /* what coroutine.wrap returns */
    BUILTIN_NEXT,
    BUILTIN_COUNT
} builtin_name;

typedef struct builtin_facts {
    lua_CFunction fallback;
    ptrdiff_t entry; /* offsets count from the global state */
    uint8_t number;
} builtin_facts;

/* What differs from build to build, or from run to run. It holds for every Lua state of the process. */
typedef struct coroutine_facts {
    uint64_t continuations[WAIT_COUNT]; /* lj_cont_ra and its like */
    builtin_facts builtins[BUILTIN_COUNT];
    ptrdiff_t open_cells; /* uvhead */
} coroutine_facts;

/* The self-test. It suspends coroutines in a Lua state of its own, where no program has replaced a builtin, and
 * compares their stacks with what this folder expects. Fails with HOLDALL_INCOMPATIBLE or HOLDALL_NO_MEMORY. */
holdall_status coroutine_facts_learn(coroutine_facts *facts);

/* Reading */

typedef enum coroutine_phase {
    PHASE_NEW,
    PHASE_SUSPENDED,
    PHASE_DEAD,
    PHASE_RUNNING, /* or waiting for one that it resumed */
    PHASE_FOREIGN  /* C code has suspended it, or keeps values on its stack */
} coroutine_phase;

typedef enum call_kind {
    CALL_LUA,
    CALL_PCALL,
    CALL_XPCALL,
    CALL_NONE, /* the outermost has been read */
    CALL_UNKNOWN
} call_kind;

/* One frame. Valid until the collector or any Lua code runs. */
typedef struct coroutine_call {
    word function; /* for xpcall, its handler */
    uint32_t instruction;
    frame_wait wait;
    const word *slots, *arguments; /* the latter, which start with the parameters' places, only if it takes `...` */
    uint32_t extent, argument_count;
    slot_set captured;
    const word *callee; /* the base where the next frame is looked for */
    const void *cells;  /* the open cells from this frame down */
} coroutine_call;

coroutine_phase coroutine_phase_of(const coroutine_facts *facts, word thread);

word coroutine_environment(word thread);

/* For PHASE_NEW. */
word coroutine_body(word thread);

/* Whether a function may be one that coroutine.wrap made. This needs no facts. */
bool coroutine_may_be_wrapper(word value);

/* The coroutine behind such a function, or nil for any other value. */
word coroutine_unwrap(const coroutine_facts *facts, word value);

bool coroutine_is_next(const coroutine_facts *facts, word value);

/* Of a Lua function. */
int coroutine_upvalue_count(word function);

/* For PHASE_SUSPENDED: where coroutine_read_caller starts. */
coroutine_call coroutine_innermost(word thread);

/* Moves on to the next frame outwards. A stitched trace's frame reads as the plain call that it stands for. */
call_kind coroutine_read_caller(const coroutine_facts *facts, word thread, coroutine_call *call);

/* A closure like `model`, whose one upvalue is that slot of `call->captured`. */
word coroutine_hold_cell(lua_State *L, word model, const coroutine_call *call, uint32_t slot);

/* Building */

/* Until it is finished, the coroutine counts as dead, and its stack as a list of values. So the collector and hooks may
 * run at any point, if the caller keeps `thread` alive. */
typedef struct coroutine_builder {
    word thread;
    word function;     /* of the latest Lua frame */
    word link;         /* for the next frame */
    uint32_t base;     /* of the latest frame */
    uint32_t capacity; /* the slots that its frames will use */
} coroutine_builder;

/* These two push a new object, and may run the collector. A wrapper cannot be called until it has been given a thread.
 */
coroutine_builder coroutine_start(lua_State *L);
void coroutine_push_builtin(lua_State *L, const coroutine_facts *facts, builtin_name name);

/* Adds a slot. Raises `too_large` where Lua would call it a stack overflow. */
void coroutine_add(lua_State *L, coroutine_builder *build, word value);

void coroutine_set_last(const coroutine_builder *build, word value);

/* `handler` is nil for pcall. */
void coroutine_add_protected_call(lua_State *L, coroutine_builder *build, word builtin, word handler);

/* Where the VM has integers beside doubles: leaves the three counters of each numeric `for` in the latest frame as
 * integers if all are, and else makes them doubles. */
void coroutine_match_counters(const coroutine_builder *build, const call_site *site);

/* A Lua frame is built in this order: enter, the varargs, end_varargs, each variable after a skip to it, leave. */
void coroutine_enter(lua_State *L, coroutine_builder *build, word function, const call_site *site);
void coroutine_end_varargs(lua_State *L, coroutine_builder *build, const call_site *site);
void coroutine_skip_to(lua_State *L, coroutine_builder *build, uint32_t slot);
void coroutine_leave(lua_State *L, const coroutine_facts *facts, coroutine_builder *build, uint32_t instruction,
                     frame_wait wait);

/* A closure like `model`, whose one upvalue is the slot that was added last. */
word coroutine_capture_last(lua_State *L, const coroutine_facts *facts, const coroutine_builder *build, word model,
                            const call_site *site);

/* Whether an upvalue, counted from 1, is a slot of some stack. */
bool coroutine_is_open_upvalue(word function, int slot);

/* With `yield`, it is suspended there. With nil it is new if it has a slot, and else dead. */
void coroutine_finish(lua_State *L, coroutine_builder *build, word yield);
