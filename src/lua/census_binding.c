#include "lua/bindings.h"
#include "lua/holders.h"

void census_binding_open(lua_State *L)
{
    holders_push(L);
    lua_setfield(L, -2, "holders");
}
