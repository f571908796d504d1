/* What coroutines need of LuaJIT beyond layout.h, with the names of lj_obj.h and lj_frame.h. Private to this folder.
 *
 * Below each frame's base lie its function, and a link to its caller: either the address of the caller's next
 * instruction, or the distance in bytes to the caller's base plus a type. Below a metamethod's function lie two more
 * slots, with the address of the VM's code that takes its result and that of the caller's next instruction. */
#pragma once

#include "lua/vm/coroutines.h"
#include "lua/vm/objects.h"

/* GCupval, while its value is a slot of some stack. */
typedef struct vm_open_cell {
    vm_header header;                     /* `older` is the thread's next one down */
    struct vm_open_cell *previous, *next; /* among those of all threads */
    word *value;
    uint32_t origin;
} vm_open_cell;

/* lua_State, whose `header[1]` has its status in the fourth byte. */
typedef struct vm_coroutine {
    vm_thread thread;
    word *stack;
    vm_open_cell *open_cells; /* openupval: from the top down */
    vm_table *environment;
    void *c_frame;       /* cframe: null unless it runs, or has resumed another */
    uint32_t stack_size; /* in slots; a few more than lie below `thread.last` */
} vm_coroutine;

/* GCfuncC */
typedef struct vm_native {
    vm_header header;
    vm_table *environment;
    uint64_t gray_list;
    const char *instructions;
    lua_CFunction function;
    word upvalues[];
} vm_native;

enum {
    LINK_LUA_MASK = 3,     /* FRAME_TYPE: these bits are clear in an instruction's address */
    LINK_TYPE_MASK = 7,    /* FRAME_TYPEP */
    LINK_CONTINUATION = 2, /* FRAME_CONT */
    LINK_VARARG = 3,       /* FRAME_VARG */
    LINK_RESUME = 5,       /* FRAME_CP */
    LINK_PCALL = 6,        /* FRAME_PCALL; 7 if a debug hook was running */
    LINK_SLOTS = 2,        /* the function and the link */
    STITCH_SLOTS = 3,      /* what compiled code puts below a builtin that it calls: a trace, and a continuation */
    STACK_BOTTOM = 2,      /* the slots that a new thread starts with */
    STACK_LIMIT = 65500    /* LJ_STACK_MAX */
};

#define LINK(slots, type) ((word)(slots) * sizeof(word) + (type))

/* LJ_KEYINDEX: the upper half of the control variable of a loop over `pairs`. The lower half counts array slots and
 * then nodes. */
#define KEY_INDEX_MARK UINT64_C(0xfffe7fff)

static inline vm_coroutine *vm_coroutine_of(word thread)
{
    return vm_object(thread);
}

static inline uint8_t *vm_status_of(vm_coroutine *coroutine)
{
    return (uint8_t *)coroutine + 11;
}

/* The first instruction after the function's header. */
static inline uint32_t *vm_code_of(word function)
{
    return (uint32_t *)(uintptr_t)((const vm_closure *)vm_object(function))->instructions + 1;
}

static inline bool vm_is_builtin(const coroutine_facts *facts, word value, builtin_name name)
{
    return word_is(value, KIND_FUNCTION) &&
           ((const vm_header *)vm_object(value))->builtin == facts->builtins[name].number;
}
