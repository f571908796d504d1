#include "lua/bindings.h"

void tensor_binding_open(lua_State *L)
{
    (void)L;
}
