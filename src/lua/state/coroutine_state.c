#include "lua/state/coroutine_state.h"

#include <luajit.h>

#include "lua/state/reference.h"
#include "lua/vm/loops.h"

enum {
    IS_INTERPRETED = SITE_ENTRY + 1 /* an item of a prototype's notes */
};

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
        state->notes = keep_top(L);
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

static word recall(const coroutine_state *state, heap *values, word function, uint32_t item)
{
    word notes = heap_get(values, state->notes, vm_prototype(function));
    return notes == WORD_NIL ? WORD_NIL : heap_get_item(values, notes, item);
}

/* Keeps the bytes as a string, and returns that. */
static word remember(const coroutine_state *state, heap *values, word function, uint32_t item, const void *bytes,
                     size_t size)
{
    bool was_paused = values->is_paused;
    heap_pause(values);
    word notes = heap_get(values, state->notes, vm_prototype(function));
    if (notes == WORD_NIL) {
        lua_newtable(values->L);
        heap_set(values, state->notes, vm_prototype(function), notes = heap_pop(values));
    }
    lua_pushlstring(values->L, bytes, size);
    word note = heap_pop(values);
    heap_set(values, notes, word_from_integer(item), note);
    if (!was_paused) heap_resume(values);
    return note;
}

static COLD word learn_site(const coroutine_state *state, heap *values, word function, uint32_t instruction)
{
    call_site site;
    holdall_status status = examine(values, function, instruction, &site);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(values->L);
    return status == HOLDALL_OK ? remember(state, values, function, instruction, &site, sizeof site) : WORD_NIL;
}

const call_site *coroutine_state_site(const coroutine_state *state, heap *values, word function, uint32_t instruction)
{
    if (instruction > SITE_ENTRY) return NULL;
    word site = recall(state, values, function, instruction);
    if (site == WORD_NIL) site = learn_site(state, values, function, instruction);
    return site == WORD_NIL ? NULL : (const void *)heap_string_of(values, site).bytes;
}

/* All traces go, as any may have the function inlined. */
void coroutine_state_interpret(const coroutine_state *state, heap *values, word function)
{
    if (recall(state, values, function, IS_INTERPRETED) != WORD_NIL) return;
    heap_push(values, function);
    luaJIT_setmode(values->L, -1, LUAJIT_MODE_ALLFUNC | LUAJIT_MODE_OFF);
    heap_drop(values, 1);
    luaJIT_setmode(values->L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
    remember(state, values, function, IS_INTERPRETED, "", 0);
}
