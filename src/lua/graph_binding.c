#include "lua/bindings.h"
#include "lua/terminal_binding.h"

void graph_binding_open(lua_State *L)
{
    terminal_binding_open(L);
}
