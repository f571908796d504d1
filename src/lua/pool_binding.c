#include "lua/bindings.h"

void pool_binding_open(lua_State *L)
{
    (void)L;
}
