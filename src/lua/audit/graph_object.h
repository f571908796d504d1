/* A survey as a Lua value, private to holdall.audit. lua/holdall/graph/reader.lua describes its methods. */
#pragma once

#include <lauxlib.h>

#include "core/audit/survey.h"

#define GRAPH_METATABLE "holdall.graph"

/* Lends the survey that is the first argument. */
static inline const survey *graph_object_check(lua_State *L)
{
    return luaL_checkudata(L, 1, GRAPH_METATABLE);
}

static inline uint32_t graph_object_check_node(lua_State *L, const survey *facts, int argument)
{
    lua_Number node = luaL_checknumber(L, argument);
    luaL_argcheck(L, node >= 0 && node < graph_node_count(&facts->objects), argument, "no such node");
    return (uint32_t)node;
}

/* Pushes nil for GRAPH_NONE. */
static inline void graph_object_push_node(lua_State *L, uint32_t node)
{
    if (node == GRAPH_NONE)
        lua_pushnil(L);
    else
        lua_pushnumber(L, node);
}

/* The methods that look into single nodes. */
extern const luaL_Reg graph_content_methods[];
