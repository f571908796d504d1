/* libFuzzer's entry points. They hand each input to fuzz/driver.lua, in a state whose every object is from malloc. */
#include <lualib.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"

int LLVMFuzzerInitialize(const int *argc, char **const *argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
int luaopen_holdall_core(lua_State *L);
const char *__ubsan_default_options(void);
int __wrap_fsync(int descriptor);

/* What stays on the stack. */
enum {
    TRACEBACK = 1,
    TEST_ONE_INPUT
};

static lua_State *state;

/* LuaJIT itself is not instrumented, so freed memory is overwritten to make it trip over a collected object. */
const char *__asan_default_options(void)
{
    return "max_free_fill_size=256:quarantine_size_mb=32:malloc_context_size=10";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

/* No scratch file has to outlast a power cut. */
int __wrap_fsync(int descriptor)
{
    (void)descriptor;
    return 0;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context, (void)old_size;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

static int open_host(lua_State *L)
{
    lua_newtable(L);
    observer_open(L);
    internals_open(L);
    shared_messages_open(L);
    oracle_open(L);
    return 1;
}

static void preload(lua_State *L, const char *name, lua_CFunction open)
{
    lua_getfield(L, LUA_REGISTRYINDEX, "_PRELOAD");
    lua_pushcfunction(L, open);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

/* Finalizers run first, so that what LeakSanitizer then finds is a leak of ours. */
static void close_state(void)
{
    lua_close(state);
}

static void print_error(void)
{
    (void)fprintf(stderr, "fuzz: %s\n", lua_isstring(state, -1) ? lua_tostring(state, -1) : "an error without text");
}

/* The driver gets the command line, and returns the function that tests an input; or nothing, if its work is done. */
int LLVMFuzzerInitialize(const int *argc, char **const *argv)
{
    lua_State *L = state = lua_newstate(allocate, NULL);
    if (!L || atexit(close_state) != 0) abort();
    luaL_openlibs(L);
    preload(L, "holdall.core", luaopen_holdall_core);
    preload(L, "fuzz.host", open_host);
    lua_getglobal(L, "debug");
    lua_getfield(L, -1, "traceback");
    lua_remove(L, -2);

    int status = luaL_loadfile(L, "fuzz/driver.lua");
    lua_newtable(L);
    for (int i = 1; i < *argc; i++) {
        lua_pushstring(L, (*argv)[i]);
        lua_rawseti(L, -2, i);
    }
    if (status != 0) lua_pop(L, 1);
    if (status != 0 || lua_pcall(L, 1, 1, 0) != 0) {
        print_error();
        exit(EXIT_FAILURE);
    }
    if (lua_isnil(L, TEST_ONE_INPUT)) exit(EXIT_SUCCESS);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    lua_pushvalue(state, TEST_ONE_INPUT);
    lua_pushlstring(state, (const char *)bytes, size);
    if (lua_pcall(state, 1, 0, TRACEBACK) == 0) return 0;
    print_error();
    abort();
}

/* Many a bounds check matters only where the input ends, and libFuzzer's own mutations seldom move the end. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    unsigned choice = seed % 16, amount = seed / 16;
    if (choice > 2 || size < 2 || size > max_size) return LLVMFuzzerMutate(bytes, size, max_size);
    size_t most = choice == 0 || size <= 8 ? size - 1 : 8;
    return size - 1 - amount % most;
}
