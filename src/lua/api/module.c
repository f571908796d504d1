/* The entry point of `holdall.core`, the C half of the library. It is a private module. */
#include <lua.h>

#include "holdall_lua.h"
#include "lua/bindings.h"

int luaopen_holdall_core(lua_State *L)
{
    lua_newtable(L);
    lua_pushliteral(L, HOLDALL_VERSION);
    lua_setfield(L, -2, "version");
    tensor_binding_open(L);
    message_binding_open(L);
    codec_binding_open(L);
    bytecode_binding_open(L);
    handle_binding_open(L);
    pool_binding_open(L);
    graph_binding_open(L);
    census_binding_open(L);
    system_binding_open(L);
    file_binding_open(L);
    msgpack_binding_open(L);
    torch_binding_open(L);
    return 1;
}
