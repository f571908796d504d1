/* Where a walk starts: the VM's roots and the coroutines' stacks. */
#include <stdio.h>

#include "lua/live/walk.h"

/* Replaces the value at the top of the stack by a link to the metatable of its type. */
static void link_base_metatable(walk *state)
{
    char label[48];
    const char *type = lua_typename(state->L, lua_type(state->L, -1));
    (void)snprintf(label, sizeof label, "metatable of %s%s", lua_isnil(state->L, -1) ? "" : "every ", type);
    if (lua_getmetatable(state->L, -1)) walk_link_top(state, LINK_MACHINE, label);
    lua_pop(state->L, 1);
}

static void link_machine_roots(walk *state)
{
    static const char *const names[INSPECTOR_MACHINE_ROOTS] = {"io.input()", "io.output()", "finalizers of ffi.gc"};
    lua_State *L = state->L;
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    walk_link_top(state, LINK_MACHINE, "registry");
    int top = lua_gettop(L);
    lua_pushthread(L);
    lua_pushlightuserdata(L, NULL);
    lua_pushvalue(L, WALK_BOUNDARY);
    lua_pushliteral(L, "");
    lua_pushinteger(L, 0);
    lua_pushboolean(L, true);
    lua_pushnil(L);
    while (lua_gettop(L) > top)
        link_base_metatable(state);
    if (!state->values.tuned) return;
    for (int i = 0; i < INSPECTOR_MACHINE_ROOTS; i++)
        walk_link(state, state->vm.machine_roots[i], LINK_MACHINE, names[i]);
    uint32_t vm = walk_add_node(state, OBJECT_VM);
    snapshot_node_at(state->result, vm)->bytes = (uint32_t)inspector_own_size(&state->vm);
    walk_link_node(state, vm, LINK_MACHINE, walk_text(state, "LuaJIT"));
}

void walk_link_roots(walk *state)
{
    lua_State *L = state->L;
    walk_link(state, state->globals, LINK_NAMED, "_G");
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    walk_link_top(state, LINK_NAMED, "package.loaded");
    bool is_main = lua_pushthread(L);
    walk_link_top(state, LINK_NAMED, is_main ? "the main thread" : "the running coroutine");
    if (!is_main) walk_link(state, heap_word_at(&state->values, WALK_MAIN_THREAD), LINK_NAMED, "the main thread");
    link_machine_roots(state);
}

/* Stacks */

/* Links the value at the top of the thread's stack. */
static void link_slot(walk *state, lua_State *thread, link_kind kind, const char *name, const char *place)
{
    char label[SNAPSHOT_LONGEST_TEXT];
    lua_xmove(thread, state->L, 1);
    (void)snprintf(label, sizeof label, "%s\n%s", name, place);
    walk_link_top(state, kind, label);
}

/* In `print(holdall.census())`, the slot after `print` is kept for the frame of that call, and until then has whatever
 * an earlier statement left there. It is known by its place: second of the temporaries, after a function. */
static void link_locals(walk *state, lua_State *thread, const lua_Debug *frame, const char *place)
{
    int unwritten = frame->currentline > 0 ? 0 : -1;
    const char *name;
    for (int slot = 1; (name = lua_getlocal(thread, frame, slot)) != NULL; slot++) {
        if (unwritten == 0 && strcmp(name, "(*temporary)") == 0) unwritten = lua_isfunction(thread, -1) ? slot + 1 : -1;
        char local[80];
        (void)snprintf(local, sizeof local, "local %s", name);
        if (slot == unwritten && lua_toboolean(state->L, WALK_HAS_FRAME_SLOTS))
            lua_pop(thread, 1);
        else
            link_slot(state, thread, *name == '(' ? LINK_TEMPORARY : LINK_LOCAL, *name == '(' ? "temporary" : local,
                      place);
    }
}

static void link_frame(walk *state, lua_State *thread, lua_Debug *frame)
{
    char place[sizeof frame->short_src + 16], name[32];
    lua_getinfo(thread, "Sl", frame);
    (void)snprintf(place, sizeof place, frame->currentline > 0 ? "%s:%d" : "%s", frame->short_src, frame->currentline);
    link_locals(state, thread, frame, place);
    for (int vararg = 1; lua_getlocal(thread, frame, -vararg); vararg++) {
        (void)snprintf(name, sizeof name, "vararg #%d", vararg);
        link_slot(state, thread, LINK_LOCAL, name, place);
    }
    lua_getinfo(thread, "f", frame);
    link_slot(state, thread, LINK_LOCAL, "running function", place);
}

static bool is_boundary(lua_State *L, lua_Debug *frame)
{
    lua_getinfo(L, "f", frame);
    bool is_it = lua_rawequal(L, -1, WALK_BOUNDARY);
    lua_pop(L, 1);
    return is_it;
}

void walk_link_stack(walk *state, uint32_t node, lua_State *thread)
{
    lua_Debug frame;
    bool is_users = thread != state->L, has_frames = lua_getstack(thread, 0, &frame);
    snapshot_node_at(state->result, node)->flags |=
        has_frames && lua_status(thread) == 0 ? NODE_IS_RUNNING | NODE_IS_ELASTIC : 0;
    for (int level = 0; lua_getstack(thread, level, &frame); level++) {
        if (is_users) link_frame(state, thread, &frame);
        is_users = is_users || is_boundary(thread, &frame);
    }
    for (int slot = 1; !has_frames && slot <= lua_gettop(thread) && lua_checkstack(thread, 1); slot++) {
        lua_pushvalue(thread, slot);
        link_slot(state, thread, LINK_LOCAL, lua_isfunction(thread, -1) ? "body" : "temporary", "");
    }
}
