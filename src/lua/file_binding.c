#include "lua/bindings.h"

void file_binding_open(lua_State *L)
{
    (void)L;
}
