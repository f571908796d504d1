/* The methods that rank the nodes of a dominator tree, which the graph of a message and that of a snapshot share. */
#pragma once

#include <lauxlib.h>

#include "core/audit/retention.h"

extern const luaL_Reg ranking_methods[];

/* Tells those methods where the userdata at the top of the stack has its tree, and what its kinds are called. */
void ranking_binding_attach(lua_State *L, const retention *tree, const char *const *kind_names);
