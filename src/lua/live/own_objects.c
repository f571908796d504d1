/* Marks the objects of a walk that are holdall's own, and not the program's. */
#include "core/os/process.h"
#include "lua/live/walk.h"
#include "lua/state/reference.h"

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
