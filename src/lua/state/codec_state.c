#include "lua/state/codec_state.h"

#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>

#include "lua/raise.h"
#include "lua/state/reference.h"
#include "lua/vm/self_test.h"

enum {
    MOST_NESTING = 200, /* LuaJIT does not guard the C stack */
    MOST_SPARE_BYTES = 24 << 20
};

static const char state_key;

static void dispose_of(codec_spare *spare)
{
    if (spare->scratch) spare->dispose(spare->scratch);
    spare->scratch = NULL;
}

void codec_state_drop_spares(codec_state *state)
{
    dispose_of(&state->spare_encoder);
    dispose_of(&state->spare_decoder);
}

static int close_state(lua_State *L)
{
    codec_state *state = lua_touserdata(L, 1);
    state->is_closed = true;
    codec_state_drop_spares(state);
    return 0;
}

static int run_task(lua_State *L)
{
    const codec_state *state = lua_touserdata(L, lua_upvalueindex(1));
    if (UNLIKELY(state->nesting > MOST_NESTING))
        raise_status(L, HOLDALL_TOO_LARGE,
                     "hooks have called holdall %d deep; have `save` return a state, and not encode it", MOST_NESTING);
    return state->task(L, state->context);
}

static COLD codec_state *make_state(lua_State *L)
{
    bool tuned = vm_is_known(L);
    void *no_nodes = tuned ? vm_no_nodes(L) : NULL;
    lua_pushinteger(L, 1);
    bool has_integers = tuned && word_is(*vm_top_slot(L), KIND_INTEGER);
    lua_pop(L, 1);
    lua_pushlightuserdata(L, (void *)&state_key);
    codec_state *state = lua_newuserdata(L, sizeof *state);
    *state = (codec_state){.tuned = tuned, .has_integers = has_integers, .no_nodes = no_nodes};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, run_task, 1);
    if (tuned) state->runner_word = *vm_top_slot(L);
    state->runner = reference_new(L);
    key_cache_open(&state->keys, L);
    lua_rawset(L, LUA_REGISTRYINDEX);
    return state;
}

codec_state *codec_state_get(lua_State *L)
{
    lua_pushlightuserdata(L, (void *)&state_key);
    lua_rawget(L, LUA_REGISTRYINDEX);
    codec_state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state ? state : make_state(L);
}

void codec_state_load_policy(lua_State *L, codec_state *state)
{
#define POLICY_NAME(name) #name,
    static const char *const names[] = {POLICY_ENTRIES(POLICY_NAME)};
    raise_unless_stack_fits(L, 3);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    lua_getfield(L, -1, "holdall.codec.policy");
    if (!lua_istable(L, -1)) {
        lua_pop(L, 1);
        lua_getglobal(L, "require");
        lua_pushliteral(L, "holdall.codec.policy");
        lua_call(L, 1, 1);
    }
    for (int entry = 0; entry < POLICY_ENTRY_COUNT; entry++) {
        if (state->policy[entry]) continue;
        lua_getfield(L, -1, names[entry]);
        if (state->tuned) state->policy_words[entry] = *vm_top_slot(L);
        state->policy[entry] = reference_new(L);
    }
    lua_getfield(L, -1, "vm_version");
    (void)snprintf(state->vm_version, sizeof state->vm_version, "%s", luaL_checkstring(L, -1));
    lua_pop(L, 3);
    state->has_policy = true;
}

void codec_state_raise(lua_State *L, int status)
{
    if (status == LUA_ERRMEM) raise_no_memory(L);
    raise_top(L);
}

void *codec_spare_take(lua_State *L, codec_spare *spare, size_t size)
{
    void *scratch = spare->scratch ? spare->scratch : calloc(1, size);
    if (!scratch) raise_no_memory(L);
    spare->scratch = NULL;
    return scratch;
}

void codec_spare_return(const codec_state *state, codec_spare *spare, codec_spare scratch, size_t bytes)
{
    if (spare->scratch || state->is_closed || bytes > MOST_SPARE_BYTES)
        dispose_of(&scratch);
    else
        *spare = scratch;
}
