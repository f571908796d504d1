#include "lua/audit/ranking_binding.h"

#include "lua/bindings.h"

#define RANKED "holdall.ranked"

/* It is the first item of the userdata's environment. */
typedef struct ranked {
    const retention *tree;
    const char *const *kind_names;
} ranked;

void ranking_binding_attach(lua_State *L, const retention *tree, const char *const *kind_names)
{
    lua_createtable(L, 1, 0);
    ranked *facts = binding_push_userdata(L, sizeof *facts, &(userdata_type){.name = RANKED});
    *facts = (ranked){tree, kind_names};
    lua_rawseti(L, -2, 1);
    lua_setfenv(L, -2);
}

static const ranked *check_ranked(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TUSERDATA);
    lua_getfenv(L, 1);
    lua_rawgeti(L, -1, 1);
    const ranked *facts = luaL_testudata(L, -1, RANKED);
    luaL_argcheck(L, facts, 1, "graph expected");
    lua_pop(L, 2);
    return facts;
}

static uint32_t check_node(lua_State *L, const retention *tree)
{
    lua_Number node = luaL_checknumber(L, 2);
    luaL_argcheck(L, node >= 0 && node < tree->count, 2, "no such node");
    return (uint32_t)node;
}

/* The ranking's room belongs to the collector. */
static ranking start_ranking(lua_State *L, lua_Number wanted, uint32_t most)
{
    uint32_t limit = wanted >= most ? most : wanted > 0 ? (uint32_t)wanted : 0;
    return (ranking){.nodes = lua_newuserdata(L, limit * sizeof(uint32_t)), .limit = limit};
}

static int children(lua_State *L)
{
    enum {
        FEW = 256 /* room for so many costs less than counting the children */
    };
    const ranked *facts = check_ranked(L);
    uint32_t parent = check_node(L, facts->tree);
    lua_Number wanted = luaL_optnumber(L, 3, UINT32_MAX);
    ranking ranks = start_ranking(L, wanted, wanted <= FEW ? FEW : retention_child_count(facts->tree, parent));
    retention_rank_children(facts->tree, parent, &ranks);
    binding_push_list(L, ranks.nodes, ranks.count);
    lua_pushnumber(L, ranks.other_count);
    lua_pushnumber(L, (lua_Number)ranks.other_bytes);
    if (__builtin_popcount(ranks.other_kinds) != 1) return 3;
    lua_pushstring(L, facts->kind_names[__builtin_ctz(ranks.other_kinds)]);
    return 4;
}

static int largest(lua_State *L)
{
    const retention *tree = check_ranked(L)->tree;
    ranking ranks = start_ranking(L, luaL_optnumber(L, 2, UINT32_MAX), tree->visible_count);
    retention_rank_all(tree, &ranks);
    binding_push_list(L, ranks.nodes, ranks.count);
    return 1;
}

static int follow_heaviest(lua_State *L)
{
    const retention *tree = check_ranked(L)->tree;
    uint32_t bulk, length = retention_follow_heaviest(tree, check_node(L, tree), &bulk);
    lua_pushnumber(L, length);
    lua_pushnumber(L, bulk);
    return 2;
}

const luaL_Reg ranking_methods[] = {
    {"children", children}, {"largest", largest}, {"follow_heaviest", follow_heaviest}, {NULL, NULL}};
