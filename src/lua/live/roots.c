/* Where a walk starts: the VM's roots and the coroutines' stacks. And which of the objects there are holdall's own. */
#include <stdio.h>

#include "core/os/process.h"
#include "lua/live/walk.h"
#include "lua/state/reference.h"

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

/* holdall's own objects */

static bool is_own_key(lua_State *L, int index)
{
    static const char inside = 0;
    const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    const char *library = lua_islightuserdata(L, index) ? process_library_path(lua_touserdata(L, index)) : NULL;
    return strcmp(name, "holdall") == 0 || strncmp(name, "holdall.", strlen("holdall.")) == 0 ||
           (lua_type(L, index) == LUA_TNUMBER && lua_tonumber(L, index) <= REFERENCE_FIRST_KEY) ||
           (library && library == process_library_path(&inside));
}

/* Null if the walk has not met the value. */
static snapshot_node *node_of_value(walk *state, int index)
{
    uint32_t node = walk_find(state, heap_word_at(&state->values, index));
    return node == GRAPH_NONE ? NULL : snapshot_node_at(state->result, node);
}

static void set_own(snapshot_node *object, bool is_own)
{
    if (object) object->flags = (uint8_t)(is_own ? object->flags | NODE_IS_OWN : object->flags & ~NODE_IS_OWN);
}

/* Takes the table at the top of the stack, which grows when holdall loads a part of itself. */
static void mark_own_fields(walk *state, bool are_others_the_programs)
{
    lua_State *L = state->L;
    snapshot_node *table = node_of_value(state, -1);
    if (!table || !lua_istable(L, -1)) return;
    table->flags |= NODE_IS_ELASTIC;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        bool is_own = is_own_key(L, -2);
        if (is_own) set_own(node_of_value(state, -2), true);
        if (is_own || are_others_the_programs) set_own(node_of_value(state, -1), is_own);
    }
}

/* A pool or a future keeps its working state in its environment, which is the link after its metatable. */
static void mark_own_environments(const snapshot *objects)
{
    for (uint32_t node = 0; node < snapshot_node_count(objects); node++) {
        const snapshot_node *object = snapshot_node_at(objects, node);
        if (object->kind != OBJECT_USERDATA || object->first_link + 2 > snapshot_links_end(objects, node)) continue;
        const snapshot_link *links = snapshot_link_at(objects, object->first_link);
        if (links[0].kind == LINK_METATABLE && snapshot_node_at(objects, links[0].to)->flags & NODE_IS_OWN &&
            links[1].kind == LINK_NAMED)
            set_own(snapshot_node_at(objects, links[1].to), true);
    }
}

/* holdall refers to the globals and to modules too, which stay the program's. */
void walk_mark_own_objects(walk *state)
{
    lua_pushvalue(state->L, LUA_REGISTRYINDEX);
    mark_own_fields(state, false);
    mark_own_environments(state->result);
    lua_getfield(state->L, LUA_REGISTRYINDEX, "_LOADED");
    mark_own_fields(state, true);
    for (uint32_t link = 0; link < snapshot_links_end(state->result, 0); link++) {
        snapshot_node *root = snapshot_node_at(state->result, snapshot_link_at(state->result, link)->to);
        set_own(root, root->kind == OBJECT_VM);
    }
}
