#include <lauxlib.h>
#include <lualib.h>

#include "core/bytecode/opcodes.h"
#include "lua/vm/coroutine_layout.h"

/* Returns the builtins in their order, then a coroutine for each frame_wait. In the first, `cell` is slot 1 and the
 * loop's control variable is slot 5. */
static const char probes[] =
    "local yield = coroutine.yield "
    "local t = setmetatable({}, { __index = yield, __newindex = yield, __concat = yield, __lt = yield }) "
    "local function suspend(body) local co = coroutine.create(body) coroutine.resume(co, 1, true) return co end "
    "return yield, pcall, xpcall, coroutine.wrap(yield), next, "
    "  suspend(function(first, ...) local cell local function set() cell = 1 end "
    "    for _ in pairs { 1 } do pcall(xpcall, yield, set) end end), "
    "  suspend(function() local _ = t.x end), suspend(function() t.x = 1 end), "
    "  suspend(function() local _ = t .. t end), "
    "  suspend(function() if not (t < t) then t = t end end), suspend(function() if t < t then t = t end end)";

enum {
    CELL_SLOT = 1,
    CONTROL_SLOT = 5,
    FIRST_PROBE = 2, /* on the stack */
    MOST_OFFSET = 1 << 16
};

typedef struct trial {
    coroutine_facts *facts;
    bool is_known;
} trial;

/* Whether an address lies in the block that has the global state. */
static bool learn_offset(lua_State *L, const void *address, ptrdiff_t *offset)
{
    *offset = (ptrdiff_t)((uintptr_t)address - (uintptr_t)vm_thread_of(L)->collector);
    return *offset > 0 && *offset < MOST_OFFSET;
}

static bool learn_builtin(lua_State *L, builtin_name name, builtin_facts *facts)
{
    int index = FIRST_PROBE + (int)name;
    const vm_native *function = vm_object(*vm_stack_slot(L, index));
    facts->number = function->header.builtin;
    facts->fallback = function->function;
    return lua_iscfunction(L, index) && facts->number > 1 && learn_offset(L, function->instructions, &facts->entry);
}

static bool thread_is_known(lua_State *L, int index)
{
    word thread = *vm_stack_slot(L, index);
    vm_coroutine *coroutine = vm_coroutine_of(thread);
    uintptr_t stack = (uintptr_t)coroutine->stack, last = (uintptr_t)coroutine->thread.last;
    uintptr_t base = (uintptr_t)coroutine->thread.base, end = stack + coroutine->stack_size * sizeof(word);
    lua_getfenv(L, index);
    word environment = vm_pop(L);
    return environment == coroutine_environment(thread) && *vm_status_of(coroutine) == LUA_YIELD &&
           !coroutine->c_frame && stack + STACK_BOTTOM * sizeof(word) < base && base < last && last < end &&
           end - stack < MOST_OFFSET && *coroutine->stack == thread;
}

/* The metamethod is `yield` itself, so its continuation lies just below the base. */
static bool learn_continuation(coroutine_facts *facts, word thread, frame_wait wait)
{
    static const uint8_t opcodes[WAIT_COUNT] = {[WAIT_VALUE] = OP_TGETS,
                                                [WAIT_ASSIGNMENT] = OP_TSETS,
                                                [WAIT_CONCAT] = OP_CAT,
                                                [WAIT_TRUE] = OP_ISLT,
                                                [WAIT_FALSE] = OP_ISGE};
    coroutine_call call = coroutine_innermost(thread);
    if ((call.callee[-1] & LINK_TYPE_MASK) != LINK_CONTINUATION) return false;
    facts->continuations[wait] = call.callee[-4];
    if (coroutine_read_caller(facts, thread, &call) != CALL_LUA || call.wait != wait || call.instruction > 4)
        return false;
    operation step = operation_of(vm_code_of(call.function)[call.instruction]);
    uint32_t frame_size = operation_of(vm_code_of(call.function)[-1]).a;
    return step.op == opcodes[wait] && call.extent == (wait == WAIT_CONCAT ? step.b : frame_size) &&
           coroutine_read_caller(facts, thread, &call) == CALL_NONE;
}

/* It is the only open cell of the state, so both its neighbours are the head of the list. */
static bool learn_open_cell(lua_State *L, coroutine_facts *facts, word thread, const coroutine_call *call)
{
    const vm_open_cell *cell = vm_coroutine_of(thread)->open_cells;
    uint32_t origin = (uint32_t)(uintptr_t)(vm_code_of(call->function) - 1) ^ (uint32_t)CELL_SLOT << 24;
    return cell->origin == origin && !cell->header.older && !cell->header.is_closed &&
           cell->value == call->slots + CELL_SLOT && cell->previous == cell->next &&
           learn_offset(L, cell->next, &facts->open_cells) && cell->next->next == cell && cell->next->previous == cell;
}

static bool calls_are_known(lua_State *L, coroutine_facts *facts, word thread)
{
    coroutine_call call = coroutine_innermost(thread);
    if (call.callee[-1] != LINK(LINK_SLOTS + 1, LINK_PCALL) ||
        coroutine_read_caller(facts, thread, &call) != CALL_XPCALL || !word_is(call.function, KIND_FUNCTION) ||
        ((const vm_closure *)vm_object(call.function))->cells[0] != call.cells)
        return false;
    if (call.callee[-1] != LINK(LINK_SLOTS, LINK_PCALL) || coroutine_read_caller(facts, thread, &call) != CALL_PCALL ||
        coroutine_read_caller(facts, thread, &call) != CALL_LUA)
        return false;
    const uint32_t *code = vm_code_of(call.function) + call.instruction;
    return call.argument_count == 2 && call.arguments[1] == WORD_TRUE && operation_of(code[0]).op == OP_CALL &&
           operation_of(code[1]).op == OP_ITERN && call.slots[CONTROL_SLOT] == (KEY_INDEX_MARK << 32 | 2) &&
           vm_is_builtin(facts, call.slots[CONTROL_SLOT - 2], BUILTIN_NEXT) &&
           learn_open_cell(L, facts, thread, &call) && coroutine_read_caller(facts, thread, &call) == CALL_NONE;
}

/* Taking the address of the VM's own function would make every program that links holdall need a VM. */
static int open_base(lua_State *L)
{
    return luaopen_base(L);
}

static int run_probes(lua_State *L)
{
    trial *test = lua_touserdata(L, 1);
    coroutine_facts *facts = test->facts;
    lua_gc(L, LUA_GCSTOP, 0);
    lua_pushcfunction(L, open_base);
    lua_call(L, 0, 0);
    if (luaL_loadstring(L, probes) != 0) raise_top(L); /* for lack of memory */
    lua_call(L, 0, BUILTIN_COUNT + WAIT_COUNT);
    bool known = true;
    for (builtin_name name = 0; known && name < BUILTIN_COUNT; name++)
        known = learn_builtin(L, name, &facts->builtins[name]);
    known = known && coroutine_unwrap(facts, *vm_stack_slot(L, FIRST_PROBE + BUILTIN_WRAPPER)) != WORD_NIL;
    for (frame_wait wait = 0; known && wait < WAIT_COUNT; wait++) {
        int index = FIRST_PROBE + BUILTIN_COUNT + (int)wait;
        word thread = *vm_stack_slot(L, index);
        if (lua_status(lua_tothread(L, index)) != LUA_YIELD) raise_no_memory(L);
        known = thread_is_known(L, index) && coroutine_phase_of(facts, thread) == PHASE_SUSPENDED &&
                (wait == WAIT_CALL ? calls_are_known(L, facts, thread) : learn_continuation(facts, thread, wait));
    }
    test->is_known = known;
    return 0;
}

holdall_status coroutine_facts_learn(coroutine_facts *facts)
{
    *facts = (coroutine_facts){0};
    lua_State *L = luaL_newstate();
    if (!L) return HOLDALL_NO_MEMORY;
    trial test = {facts, false};
    int status = lua_cpcall(L, run_probes, &test);
    lua_close(L);
    return status != 0 ? HOLDALL_NO_MEMORY : test.is_known ? HOLDALL_OK : HOLDALL_INCOMPATIBLE;
}
