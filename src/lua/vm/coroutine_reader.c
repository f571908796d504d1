/* The half of coroutines.h that reads a stack. */
#include "core/bytecode/opcodes.h"
#include "lua/vm/coroutine_layout.h"

coroutine_phase coroutine_phase_of(const coroutine_facts *facts, word thread)
{
    vm_coroutine *coroutine = vm_coroutine_of(thread);
    const word *base = coroutine->thread.base, *top = coroutine->thread.top;
    uint8_t status = *vm_status_of(coroutine);
    if (status > LUA_YIELD) return PHASE_DEAD;
    if (coroutine->c_frame) return PHASE_RUNNING;
    if (status == LUA_YIELD) return vm_is_builtin(facts, base[-2], BUILTIN_YIELD) ? PHASE_SUSPENDED : PHASE_FOREIGN;
    if (base != coroutine->stack + STACK_BOTTOM) return PHASE_RUNNING;
    if (top == base) return PHASE_DEAD;
    return top == base + 1 && word_is(*base, KIND_FUNCTION) ? PHASE_NEW : PHASE_FOREIGN;
}

word coroutine_environment(word thread)
{
    return WORD(KIND_TABLE, (uintptr_t)vm_coroutine_of(thread)->environment);
}

word coroutine_body(word thread)
{
    return *vm_coroutine_of(thread)->thread.base;
}

bool coroutine_may_be_wrapper(word value)
{
    const vm_header *header = vm_object(value);
    return word_is(value, KIND_FUNCTION) && header->builtin > 1 && header->cell_count == 1 &&
           word_is(((const vm_native *)header)->upvalues[0], KIND_THREAD);
}

word coroutine_unwrap(const coroutine_facts *facts, word value)
{
    bool is_wrapper = coroutine_may_be_wrapper(value) && vm_is_builtin(facts, value, BUILTIN_WRAPPER);
    return is_wrapper ? ((const vm_native *)vm_object(value))->upvalues[0] : WORD_NIL;
}

bool coroutine_is_next(const coroutine_facts *facts, word value)
{
    return vm_is_builtin(facts, value, BUILTIN_NEXT);
}

int coroutine_upvalue_count(word function)
{
    return ((const vm_header *)vm_object(function))->cell_count;
}

coroutine_call coroutine_innermost(word thread)
{
    const vm_coroutine *coroutine = vm_coroutine_of(thread);
    return (coroutine_call){.callee = coroutine->thread.base, .cells = coroutine->open_cells};
}

/* Whether the sweep will free it, as no closure has it any more. */
static bool is_garbage(const vm_coroutine *coroutine, const vm_open_cell *cell)
{
    return cell->header.colour & ~coroutine->thread.collector->white & VM_WHITES;
}

static void find_captured(const vm_coroutine *coroutine, coroutine_call *call)
{
    const vm_open_cell *cell = call->cells;
    while (cell && cell->value >= call->slots + call->extent)
        cell = (const vm_open_cell *)cell->header.older;
    call->cells = cell;
    call->captured = (slot_set){{0}};
    for (; cell && cell->value >= call->slots; cell = (const vm_open_cell *)cell->header.older)
        if (!is_garbage(coroutine, cell)) slot_set_add(&call->captured, (uint32_t)(cell->value - call->slots));
}

/* `next` is the address of the instruction after the one that waits. The caller has set the wait and the extent. */
static call_kind read_lua_frame(const vm_coroutine *coroutine, coroutine_call *call, const word *base, word next)
{
    if (base < coroutine->stack + STACK_BOTTOM + LINK_SLOTS || !word_is(base[-2], KIND_FUNCTION) ||
        ((const vm_header *)vm_object(base[-2]))->builtin != 0)
        return CALL_UNKNOWN;
    call->function = base[-2];
    uint64_t index = (next - (uintptr_t)vm_code_of(call->function)) / sizeof(uint32_t) - 1;
    if (index > INT32_MAX) return CALL_UNKNOWN;
    call->instruction = (uint32_t)index;
    call->slots = call->callee = base;
    call->argument_count = 0;
    if ((base[-1] & LINK_TYPE_MASK) == LINK_VARARG) {
        call->arguments = call->callee = base - base[-1] / sizeof(word);
        call->argument_count = (uint32_t)(base - call->arguments) - LINK_SLOTS;
    }
    find_captured(coroutine, call);
    return CALL_LUA;
}

static operation operation_before(word next)
{
    return operation_of(((const uint32_t *)(uintptr_t)next)[-1]);
}

static call_kind read_continuation(const coroutine_facts *facts, const vm_coroutine *coroutine, coroutine_call *call)
{
    const word *callee = call->callee;
    uint32_t distance = (uint32_t)(callee[-1] / sizeof(word));
    if (distance < 2 * LINK_SLOTS || callee[-4] <= 1) return CALL_UNKNOWN; /* 0 and 1 are the VM's calls from C */
    call->extent = distance - 2 * LINK_SLOTS;
    for (call->wait = WAIT_VALUE; call->wait < WAIT_COUNT; call->wait++)
        if (callee[-4] == facts->continuations[call->wait])
            return read_lua_frame(coroutine, call, callee - distance, callee[-3]);
    call->wait = WAIT_CALL; /* no metamethod's, so a trace's; the call site must then be a call of this extent */
    call->extent = distance - LINK_SLOTS - STITCH_SLOTS;
    return read_lua_frame(coroutine, call, callee - distance, callee[-3]);
}

static call_kind read_protected_call(const coroutine_facts *facts, coroutine_call *call)
{
    word distance = call->callee[-1] / sizeof(word);
    const word *base = call->callee -= distance;
    if (distance == LINK_SLOTS && vm_is_builtin(facts, base[-2], BUILTIN_PCALL)) return CALL_PCALL;
    call->function = base[0];
    return distance == LINK_SLOTS + 1 && vm_is_builtin(facts, base[-2], BUILTIN_XPCALL) ? CALL_XPCALL : CALL_UNKNOWN;
}

call_kind coroutine_read_caller(const coroutine_facts *facts, word thread, coroutine_call *call)
{
    const vm_coroutine *coroutine = vm_coroutine_of(thread);
    word link = call->callee[-1], depth = (word)(call->callee - coroutine->stack) - STACK_BOTTOM;
    if ((link & LINK_LUA_MASK) == 0) {
        call->wait = WAIT_CALL;
        call->extent = operation_before(link).a;
        return read_lua_frame(coroutine, call, call->callee - LINK_SLOTS - call->extent, link);
    }
    if (link == LINK(LINK_SLOTS, LINK_RESUME) && depth == LINK_SLOTS) return CALL_NONE;
    if (link / sizeof(word) + LINK_SLOTS > depth) return CALL_UNKNOWN;
    if ((link & LINK_TYPE_MASK) == LINK_CONTINUATION) return read_continuation(facts, coroutine, call);
    return (link & LINK_TYPE_MASK) >= LINK_PCALL ? read_protected_call(facts, call) : CALL_UNKNOWN;
}

word coroutine_hold_cell(lua_State *L, word model, const coroutine_call *call, uint32_t slot)
{
    const vm_header *cell = call->cells;
    while (((const vm_open_cell *)cell)->value != call->slots + slot)
        cell = cell->older;
    word holder = vm_new_closure(L, model);
    ((vm_closure *)vm_object(holder))->cells[0] = (vm_cell *)cell;
    return holder;
}
