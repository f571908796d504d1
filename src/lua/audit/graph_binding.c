/* The methods of a graph that concern its shape: sizes, rankings and searches. */
#include "core/audit/field_totals.h"
#include "core/graph/cycles.h"
#include "lua/audit/graph_object.h"
#include "lua/audit/ranking_binding.h"
#include "lua/bindings.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"

/* In the order of wire_type. */
static const char *const kind_names[] = {"table", "function", "string", "tensor",  "storage",   "coroutine", "frame",
                                         "cdata", "object",   "name",   "blocker", "prototype", "globals",   NULL};

static int free_graph(lua_State *L)
{
    survey_free(luaL_checkudata(L, 1, GRAPH_METATABLE));
    return 0;
}

static int totals(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    lua_pushnumber(L, (lua_Number)facts->bytes);
    lua_pushnumber(L, (lua_Number)facts->storage_bytes);
    lua_pushnumber(L, facts->tree.visible_count);
    lua_pushnumber(L, facts->tree.count);
    return 4;
}

static int describe_node(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    uint32_t node = graph_object_check_node(L, facts, 2);
    lua_pushstring(L, kind_names[graph_node_at(&facts->objects, node)->kind]);
    lua_pushnumber(L, (lua_Number)graph_self_size(&facts->objects, node));
    lua_pushnumber(L, (lua_Number)facts->tree.nodes[node].retained);
    graph_object_push_node(L, facts->tree.dominators[node]);
    lua_pushboolean(L, graph_node_at(&facts->objects, node)->is_shared);
    return 5;
}

static int reach(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    uint64_t bytes, limit = facts->tree.nodes[graph_object_check_node(L, facts, 3)].retained;
    size_t count = lua_objlen(L, 2);
    uint32_t *starts = lua_newuserdata(L, count * sizeof *starts);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 2, (int)i + 1);
        starts[i] = graph_object_check_node(L, facts, -1);
        lua_pop(L, 1);
    }
    if (!retention_reach(&facts->objects, starts, count, limit, &bytes)) raise_no_memory(L);
    lua_pushnumber(L, (lua_Number)bytes);
    return 1;
}

static int select_kind(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    const graph *objects = &facts->objects;
    int kind = luaL_checkoption(L, 2, NULL, kind_names), length = 0;
    lua_Number least = luaL_optnumber(L, 3, 0);
    lua_newtable(L);
    for (uint32_t node = 0; node < graph_node_count(objects); node++)
        if (graph_node_at(objects, node)->kind == kind && (lua_Number)facts->tree.nodes[node].retained >= least)
            binding_append(L, &length, node);
    return 1;
}

static int numbers_of_kind(lua_State *L)
{
    const graph *objects = &graph_object_check(L)->objects;
    int kind = luaL_checkoption(L, 2, NULL, kind_names);
    const uint32_t *nodes = BUFFER_ITEMS(uint32_t, &objects->objects);
    lua_newtable(L);
    for (size_t number = 0; number < BUFFER_COUNT(uint32_t, &objects->objects); number++) {
        if (graph_node_at(objects, nodes[number])->kind != kind) continue;
        lua_pushnumber(L, nodes[number]);
        lua_pushnumber(L, (lua_Number)number);
        lua_rawset(L, -3);
    }
    return 1;
}

static bool is_notable_capture(const survey *facts, const graph_edge *edge, lua_Number large)
{
    if (edge->step != STEP_UPVALUE) return edge->step == STEP_ENVIRONMENT;
    const graph_node *target = graph_node_at(&facts->objects, edge->to);
    return target->kind == TYPE_NAME || target->kind == TYPE_BUILT ||
           (target->kind == TYPE_TABLE && (lua_Number)facts->tree.nodes[edge->to].retained >= large);
}

static int captures(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    lua_Number large = luaL_checknumber(L, 2);
    int length = 0;
    lua_newtable(L);
    for (uint32_t i = 0; i < graph_edge_count(&facts->objects); i++) {
        const graph_edge *edge = graph_edge_at(&facts->objects, i);
        if (!is_notable_capture(facts, edge, large)) continue;
        binding_append(L, &length, edge->from);
        binding_append(L, &length, graph_node_at(&facts->objects, edge->from)->detail);
        binding_append(L, &length, edge->label);
        binding_append(L, &length, edge->to);
    }
    return 1;
}

static int forbidden_cycles(lua_State *L)
{
    const graph *objects = &graph_object_check(L)->objects;
    size_t built = 0;
    for (uint32_t node = 0; node < graph_node_count(objects); node++)
        built += graph_node_at(objects, node)->kind == TYPE_BUILT;
    uint32_t count = 0, *nodes = lua_newuserdata(L, built * sizeof *nodes);
    if (built > 0 && !cycles_find_forbidden(objects, nodes, &count)) raise_no_memory(L);
    binding_push_list(L, nodes, count);
    return 1;
}

static void free_field_totals(void *totals)
{
    buffer_free(totals);
}

static void push_field_total(lua_State *L, const field_total *field)
{
    lua_createtable(L, 0, 4);
    lua_pushlstring(L, (const char *)field->name, field->name_size);
    lua_setfield(L, -2, "name");
    binding_set_number(L, "count", field->count);
    binding_set_number(L, "bytes", field->bytes);
    binding_set_number(L, "node", field->first_node);
}

static int field_totals(lua_State *L)
{
    const survey *facts = graph_object_check(L);
    lua_Number least = luaL_checknumber(L, 2);
    buffer *found = binding_push_scratch(L, sizeof *found, free_field_totals);
    if (!field_totals_find(facts, found)) raise_no_memory(L);
    int length = 0;
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(field_total, found); i++) {
        const field_total *field = BUFFER_ITEMS(field_total, found) + i;
        if ((lua_Number)field->bytes < least) continue;
        push_field_total(L, field);
        lua_rawseti(L, -2, ++length);
    }
    return 1;
}

static int new_graph(lua_State *L)
{
    static const luaL_Reg methods[] = {{"totals", totals},
                                       {"node", describe_node},
                                       {"reach", reach},
                                       {"select", select_kind},
                                       {"numbers", numbers_of_kind},
                                       {"captures", captures},
                                       {"forbidden_cycles", forbidden_cycles},
                                       {"field_totals", field_totals},
                                       {"free", free_graph},
                                       {NULL, NULL}};
    static const userdata_type type = {GRAPH_METATABLE, free_graph, {methods, graph_content_methods, ranking_methods}};
    survey_options options = {
        .compact = lua_toboolean(L, 2), .weighs_storages = lua_toboolean(L, 3), .is_stored = lua_toboolean(L, 4)};
    survey *facts = binding_push_userdata(L, sizeof *facts, &type);
    holdall_error error;
    if (survey_take(message_contents(message_object_check(L, 1)), options, facts, &error) != HOLDALL_OK) {
        survey_free(facts);
        raise_error(L, &error);
    }
    ranking_binding_attach(L, &facts->tree, kind_names);
    pressure_add(L, facts->graph_bytes.size + facts->objects.nodes.size + facts->objects.edges.size);
    return 1;
}

const luaL_Reg graph_functions[] = {{"graph", new_graph}, {NULL, NULL}};
