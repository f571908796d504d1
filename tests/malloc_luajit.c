/* `luajit [-e CHUNK] [-joff] [SCRIPT [ARGUMENT...]]` for `make test-asan`. It takes each Lua object from malloc, so
 * that AddressSanitizer sees an overrun of a string, a table or a userdata, and any use of one that was collected. */
#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    (void)old_size;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

static int add_traceback(lua_State *L)
{
    if (lua_isstring(L, 1)) luaL_traceback(L, L, lua_tostring(L, 1), 1);
    return 1;
}

/* Returns the index of the first word that is no option. */
static int run_options(lua_State *L, char **words)
{
    int i = 1;
    for (; words[i] && words[i][0] == '-'; i++) {
        if (strcmp(words[i], "-joff") == 0) {
            luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
        } else if (strcmp(words[i], "-e") == 0 && words[i + 1]) {
            const char *chunk = words[++i];
            if (luaL_loadbuffer(L, chunk, strlen(chunk), "=(command line)")) lua_error(L);
            lua_call(L, 0, 0);
        } else {
            luaL_error(L, "tests/malloc_luajit.c has no option %s", words[i]);
        }
    }
    return i;
}

static void run_script(lua_State *L, char **words, int script)
{
    lua_newtable(L);
    for (int i = 0; words[i]; i++) {
        lua_pushstring(L, words[i]);
        lua_rawseti(L, -2, i - script);
    }
    lua_setglobal(L, "arg");

    if (luaL_loadfile(L, words[script])) lua_error(L);
    int count = 0;
    for (char **argument = &words[script + 1]; *argument; argument++, count++) {
        luaL_checkstack(L, 1, "too many arguments");
        lua_pushstring(L, *argument);
    }
    lua_call(L, count, 0);
}

static int run(lua_State *L)
{
    char **words = lua_touserdata(L, 1);
    luaL_openlibs(L);
    int script = run_options(L, words);
    if (words[script]) run_script(L, words, script);
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    lua_State *L = lua_newstate(allocate, NULL);
    if (!L) return EXIT_FAILURE;
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, argv);
    int failed = lua_pcall(L, 1, 0, 1);
    if (failed) fprintf(stderr, "luajit: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : luaL_typename(L, -1));
    lua_close(L);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
