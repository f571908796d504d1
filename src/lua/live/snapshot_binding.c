/* The two ways to make a snapshot's graph: by a walk of the heap, and from lists. */
#include "lua/audit/ranking_binding.h"
#include "lua/bindings.h"
#include "lua/live/snapshot_object.h"
#include "lua/live/walk.h"
#include "lua/state/codec_state.h"

static int free_snapshot(lua_State *L)
{
    snapshot_object *object = luaL_checkudata(L, 1, SNAPSHOT_METATABLE);
    snapshot_free(&object->heap);
    buffer_free(&object->storages);
    return 0;
}

static snapshot_object *push_snapshot(lua_State *L)
{
    static const luaL_Reg methods[] = {{"free", free_snapshot}, {NULL, NULL}};
    static const userdata_type type = {SNAPSHOT_METATABLE, free_snapshot, {methods, snapshot_methods, ranking_methods}};
    snapshot_object *object = binding_push_userdata(L, sizeof *object, &type);
    ranking_binding_attach(L, &object->heap.tree, snapshot_kind_names);
    return object;
}

typedef struct walk_task {
    walk state;
    bool tuned;
    uint32_t subject;
} walk_task;

static int run_walk(lua_State *L)
{
    walk_task *task = lua_touserdata(L, -1);
    lua_pop(L, 1);
    task->subject = walk_heap(&task->state, task->tuned);
    return 0;
}

/* snapshot(root, subject, boundary, main_thread, has_frame_slots, portable, samples) -> graph, the subject's node, and
 * whether the sizes are exact */
static int take_snapshot(lua_State *L)
{
    lua_settop(L, WALK_SAMPLES);
    luaL_checktype(L, WALK_SAMPLES, LUA_TTABLE);
    snapshot_object *object = push_snapshot(L);
    walk_task task = {{.L = L, .result = &object->heap}, codec_state_get(L)->tuned, GRAPH_NONE};
    lua_pushcfunction(L, run_walk);
    for (int argument = 1; argument <= WALK_SAMPLES; argument++)
        lua_pushvalue(L, argument);
    lua_pushlightuserdata(L, &task);
    int status = lua_pcall(L, WALK_SAMPLES + 1, 0, 0);
    walk_free(&task.state);
    object->storages = task.state.storages;
    if (status != 0) raise_top(L);
    if (!snapshot_find_routes(&object->heap)) raise_no_memory(L);
    task.subject == GRAPH_NONE ? lua_pushnil(L) : lua_pushnumber(L, task.subject);
    lua_pushboolean(L, task.state.values.tuned);
    return 3;
}

static uint32_t number_at(lua_State *L, int list, size_t index, lua_Number limit)
{
    lua_rawgeti(L, list, (int)index);
    lua_Number number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    luaL_argcheck(L, number >= 0 && number < limit, list, "a number is out of range");
    return (uint32_t)number;
}

/* graph_of_lists(sizes, links) -> a weighed graph. The node n has sizes[n + 1] bytes, and links[n + 1] is a list of
 * pairs: a node, and a number that becomes the index of that step. */
static int graph_of_lists(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t count = lua_objlen(L, 1);
    luaL_argcheck(L, count > 0, 1, "no root");
    snapshot *objects = &push_snapshot(L)->heap;
    for (size_t node = 0; node < count; node++)
        if (snapshot_add_node(objects, OBJECT_USERDATA) == GRAPH_NONE) raise_no_memory(L);
    for (uint32_t node = 0; node < count; node++, lua_pop(L, 1)) {
        snapshot_node_at(objects, node)->bytes = number_at(L, 1, node + 1, UINT32_MAX);
        snapshot_node_at(objects, node)->first_link = snapshot_link_count(objects);
        lua_rawgeti(L, 2, (int)node + 1);
        for (size_t i = 1; lua_istable(L, -1) && i < lua_objlen(L, -1); i += 2)
            if (!snapshot_add_link(objects, number_at(L, -1, i, (lua_Number)count), LINK_ITEM,
                                   number_at(L, -1, i + 1, UINT32_MAX)))
                raise_no_memory(L);
    }
    if (!snapshot_find_routes(objects) || !snapshot_weigh(objects)) raise_no_memory(L);
    return 1;
}

const luaL_Reg snapshot_functions[] = {{"snapshot", take_snapshot}, {"graph_of_lists", graph_of_lists}, {NULL, NULL}};
