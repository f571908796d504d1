#include "lua/bindings.h"

void graph_binding_open(lua_State *L)
{
    (void)L;
}
