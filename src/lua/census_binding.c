#include "lua/bindings.h"

void census_binding_open(lua_State *L)
{
    (void)L;
}
