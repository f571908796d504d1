#include "lua/state/coroutine_state.h"

#include "lua/state/reference.h"
#include "lua/vm/loops.h"

static word keep_top(lua_State *L)
{
    word value = *vm_top_slot(L);
    reference_new(L);
    return value;
}

static COLD void test_and_fill(coroutine_state *state, heap *values)
{
    lua_State *L = values->L;
    holdall_status status = coroutine_facts_learn(&state->facts);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(L);
    if (status == HOLDALL_OK) {
        bool was_paused = values->is_paused;
        heap_pause(values);
        for (builtin_name name = 0; name < BUILTIN_WRAPPER; name++) {
            coroutine_push_builtin(L, &state->facts, name);
            state->builtins[name] = keep_top(L);
        }
        lua_pushcfunction(L, loop_next_listed_key);
        state->iterator = keep_top(L);
        lua_newtable(L);
        lua_createtable(L, 0, 1);
        lua_pushliteral(L, "k");
        lua_setfield(L, -2, "__mode");
        lua_setmetatable(L, -2);
        state->sites = keep_top(L);
        if (!was_paused) heap_resume(values);
    }
    state->is_known = status == HOLDALL_OK;
    state->was_tested = true;
}

bool coroutine_state_open(coroutine_state *state, heap *values)
{
    if (values->tuned && !state->was_tested) test_and_fill(state, values);
    return values->tuned && state->is_known;
}

static int append_dump(lua_State *L, const void *bytes, size_t size, void *dump)
{
    (void)L;
    return !buffer_append(dump, bytes, size);
}

/* A dump has the instructions as they were before the compiler patched any. */
static holdall_status examine(heap *values, word function, uint32_t instruction, call_site *site)
{
    buffer dump = {0};
    heap_push(values, function);
    int top = lua_gettop(values->L);
    bool is_dumped = lua_dump(values->L, append_dump, &dump) == 0;
    holdall_status status = is_dumped ? call_site_examine(dump.data, dump.size, instruction, site) : HOLDALL_NO_MEMORY;
    buffer_free(&dump);
    lua_settop(values->L, top - 1);
    return status;
}

static COLD word learn_site(const coroutine_state *state, heap *values, word function, uint32_t instruction)
{
    bool was_paused = values->is_paused;
    heap_pause(values);
    call_site site;
    holdall_status status = examine(values, function, instruction, &site);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(values->L);
    word found = WORD_NIL, sites = heap_get(values, state->sites, vm_prototype(function));
    if (status == HOLDALL_OK) {
        if (sites == WORD_NIL) {
            lua_newtable(values->L);
            heap_set(values, state->sites, vm_prototype(function), sites = heap_pop(values));
        }
        lua_pushlstring(values->L, (const char *)&site, sizeof site);
        heap_set(values, sites, word_from_integer(instruction), found = heap_pop(values));
    }
    if (!was_paused) heap_resume(values);
    return found;
}

const call_site *coroutine_state_site(const coroutine_state *state, heap *values, word function, uint32_t instruction)
{
    word sites = heap_get(values, state->sites, vm_prototype(function));
    word site = sites == WORD_NIL ? WORD_NIL : heap_get_item(values, sites, instruction);
    if (site == WORD_NIL) site = learn_site(state, values, function, instruction);
    return site == WORD_NIL ? NULL : (const void *)heap_string_of(values, site).bytes;
}
