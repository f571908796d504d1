/* The half of coroutines.h that builds a stack. */
#include "lua/vm/coroutine_layout.h"

coroutine_builder coroutine_start(lua_State *L)
{
    lua_newthread(L);
    word thread = *vm_top_slot(L);
    *vm_status_of(vm_coroutine_of(thread)) = LUA_ERRRUN;
    return (coroutine_builder){.thread = thread, .link = LINK(LINK_SLOTS, LINK_RESUME)};
}

void coroutine_push_builtin(lua_State *L, const coroutine_facts *facts, builtin_name name)
{
    const builtin_facts *builtin = &facts->builtins[name];
    if (name == BUILTIN_WRAPPER) lua_pushthread(L);
    lua_pushcclosure(L, builtin->fallback, name == BUILTIN_WRAPPER);
    vm_native *function = vm_object(*vm_top_slot(L));
    function->header.builtin = builtin->number;
    function->instructions = (const char *)vm_thread_of(L)->collector + builtin->entry;
}

static uint32_t height_of(const coroutine_builder *build)
{
    const vm_coroutine *coroutine = vm_coroutine_of(build->thread);
    return (uint32_t)(coroutine->thread.top - coroutine->stack);
}

/* lua_checkstack would raise its errors in the coroutine, where nothing catches them. */
static COLD void grow_stack(lua_State *L, vm_coroutine *coroutine, uint32_t needed)
{
    if (needed >= STACK_LIMIT) raise_status(L, HOLDALL_TOO_LARGE, "a coroutine's frames do not fit in Lua's stack");
    vm_thread *thread = &coroutine->thread;
    word *old = coroutine->stack;
    uint32_t old_size = coroutine->stack_size, usable = 2 * needed < STACK_LIMIT ? 2 * needed : STACK_LIMIT;
    uint32_t size = usable + old_size - (uint32_t)(thread->last - old);
    word *stack = vm_allocate(L, size * sizeof *stack);
    memcpy(stack, old, old_size * sizeof *stack);
    for (uint32_t i = old_size; i < size; i++)
        stack[i] = WORD_NIL;
    for (vm_open_cell *cell = coroutine->open_cells; cell; cell = (vm_open_cell *)cell->header.older)
        cell->value = stack + (cell->value - old);
    thread->base = stack + (thread->base - old);
    thread->top = stack + (thread->top - old);
    thread->last = stack + usable;
    coroutine->stack = stack;
    coroutine->stack_size = size;
    thread->collector->allocate(thread->collector->context, old, old_size * sizeof *old, 0);
    thread->collector->total -= old_size * sizeof *old;
}

/* The collector shrinks stacks, so room that was made before it last ran may be gone. */
static void make_room(lua_State *L, const coroutine_builder *build, uint32_t slots)
{
    vm_coroutine *coroutine = vm_coroutine_of(build->thread);
    if (UNLIKELY(coroutine->thread.last - coroutine->stack <= (ptrdiff_t)slots)) grow_stack(L, coroutine, slots);
}

/* A stack needs no write barrier, and the collector takes a link for a number. */
void coroutine_add(lua_State *L, coroutine_builder *build, word value)
{
    make_room(L, build, height_of(build) + 1);
    *vm_coroutine_of(build->thread)->thread.top++ = value;
}

void coroutine_set_last(const coroutine_builder *build, word value)
{
    vm_coroutine_of(build->thread)->thread.top[-1] = value;
}

static void add_call(lua_State *L, coroutine_builder *build, word function)
{
    coroutine_add(L, build, function);
    coroutine_add(L, build, build->link);
    build->base = height_of(build);
}

void coroutine_add_protected_call(lua_State *L, coroutine_builder *build, word builtin, word handler)
{
    add_call(L, build, builtin);
    if (handler != WORD_NIL) coroutine_add(L, build, handler);
    build->link = LINK(height_of(build) + LINK_SLOTS - build->base, LINK_PCALL);
}

void coroutine_skip_to(lua_State *L, coroutine_builder *build, uint32_t slot)
{
    for (uint32_t height = height_of(build); height < build->base + slot; height++)
        coroutine_add(L, build, WORD_NIL);
}

void coroutine_enter(lua_State *L, coroutine_builder *build, word function, const call_site *site)
{
    build->function = function;
    add_call(L, build, function);
    if (site->is_vararg) coroutine_skip_to(L, build, site->parameter_count);
}

void coroutine_end_varargs(lua_State *L, coroutine_builder *build, const call_site *site)
{
    if (site->is_vararg) {
        build->link = LINK(height_of(build) + LINK_SLOTS - build->base, LINK_VARARG);
        add_call(L, build, build->function);
    }
    if (build->capacity < build->base + site->frame_size) build->capacity = build->base + site->frame_size;
}

/* As lj_meta_for. A trace of a loop with constant bounds checks none of their types, so no other choice would do. */
void coroutine_match_counters(const coroutine_builder *build, const call_site *site)
{
    word *slots = vm_coroutine_of(build->thread)->stack + build->base;
    for (uint32_t first = 0; build->base + first + 2 < height_of(build); first++) {
        if (!slot_set_has(&site->counters, first)) continue;
        word *three = slots + first;
        bool are_integers = true;
        for (int i = 0; i < 3; i++)
            are_integers &= word_is(three[i], KIND_INTEGER);
        for (int i = 0; i < 3 && !are_integers; i++)
            if (word_is(three[i], KIND_INTEGER)) three[i] = word_from_integer((int32_t)three[i]);
        first += 2;
    }
}

void coroutine_leave(lua_State *L, const coroutine_facts *facts, coroutine_builder *build, uint32_t instruction,
                     frame_wait wait)
{
    build->link = (uintptr_t)(vm_code_of(build->function) + instruction + 1);
    if (wait == WAIT_CALL) return;
    coroutine_add(L, build, facts->continuations[wait]);
    coroutine_add(L, build, build->link);
    build->link = LINK(height_of(build) + LINK_SLOTS - build->base, LINK_CONTINUATION);
}

/* Decoded cells have the model's origin. But the VM gives its own to a cell that a new closure captures, so such a cell
 * differs from the start, which tells the decoder so. */
word coroutine_capture_last(lua_State *L, const coroutine_facts *facts, const coroutine_builder *build, word model,
                            const call_site *site)
{
    vm_coroutine *coroutine = vm_coroutine_of(build->thread);
    vm_collector *collector = coroutine->thread.collector;
    word holder = vm_new_closure(L, model);
    vm_cell **held = ((vm_closure *)vm_object(holder))->cells;
    uint32_t slot = height_of(build) - 1 - build->base;
    vm_open_cell *all = (vm_open_cell *)(void *)((char *)collector + facts->open_cells);
    vm_open_cell *cell = vm_allocate(L, sizeof *cell);
    *cell = (vm_open_cell){
        .header = {.older = (vm_header *)coroutine->open_cells,
                   .colour = collector->white & VM_WHITES,
                   .kind = KIND_NOTE},
        .previous = all,
        .next = all->next,
        .value = coroutine->thread.top - 1,
        .origin = slot_set_has(&site->recaptured, slot) ? ~(*held)->origin : (*held)->origin,
    };
    cell->next->previous = cell;
    coroutine->open_cells = all->next = cell;
    *held = (vm_cell *)cell;
    return holder;
}

bool coroutine_is_open_upvalue(word function, int slot)
{
    return !((const vm_closure *)vm_object(function))->cells[slot - 1]->header.is_closed;
}

void coroutine_finish(lua_State *L, coroutine_builder *build, word yield)
{
    vm_coroutine *coroutine = vm_coroutine_of(build->thread);
    if (yield != WORD_NIL) {
        add_call(L, build, yield);
        make_room(L, build, build->capacity);
        coroutine->thread.base = coroutine->thread.top;
    }
    *vm_status_of(coroutine) = yield != WORD_NIL ? LUA_YIELD : 0;
}
