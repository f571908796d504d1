#include "lua/bindings.h"

void handle_binding_open(lua_State *L)
{
    (void)L;
}
