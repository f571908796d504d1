#include "lua/bindings.h"

void torch_binding_open(lua_State *L)
{
    (void)L;
}
