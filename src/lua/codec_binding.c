#include "lua/bindings.h"

void codec_binding_open(lua_State *L)
{
    (void)L;
}
