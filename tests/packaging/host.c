/* A program that embeds LuaJIT. It passes a tensor to the Lua source in its argument, and prints the result. */
#include <holdall_lua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    holdall_tensor *tensor;
    if (argc != 2 || holdall_tensor_new(HOLDALL_FLOAT32, 2, (int64_t[]){2, 3}, &tensor, NULL) != HOLDALL_OK) return 1;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_loadstring(L, argv[1]);
    if (holdall_lua_push_tensor(L, tensor, NULL) != HOLDALL_OK) return 1;
    holdall_tensor_release(tensor);
    int failed = lua_pcall(L, 1, 1, 0);
    puts(luaL_checkstring(L, -1));
    lua_close(L);
    return failed;
}
