#include "lua/bindings.h"

void msgpack_binding_open(lua_State *L)
{
    (void)L;
}
