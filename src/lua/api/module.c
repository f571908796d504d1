/* The entry point of `holdall.core`, the C half of the library. It is a private module. */
#include <lua.h>

#include "holdall_lua.h"
#include "lua/bindings.h"

int luaopen_holdall_core(lua_State *L)
{
    static const luaL_Reg *const parts[] = {
        appender_functions,     bytecode_functions, census_functions, file_input_functions, file_output_functions,
        file_packing_functions, records_functions,  zip_functions,    graph_functions,      msgpack_functions,
        snapshot_functions,     system_functions,   tensor_functions, torch_functions,      torch_carrier_functions};
    lua_newtable(L);
    lua_pushliteral(L, HOLDALL_VERSION);
    lua_setfield(L, -2, "version");
    for (size_t i = 0; i < sizeof parts / sizeof(luaL_Reg *); i++)
        luaL_setfuncs(L, parts[i], 0);
    tensor_binding_open(L);
    message_binding_open(L);
    codec_binding_open(L);
    handle_binding_open(L);
    pool_binding_open(L);
    channel_binding_open(L);
    census_binding_open(L);
    torch_binding_open(L);
    return 1;
}
