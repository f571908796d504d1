/* A C host that hands images in memory of its own to Lua, one after another. Nothing here or in the script calls the
 * collector, and memory stays flat, because each image's bytes count towards the next collection.
 *
 *     push_tensors [count] [--forget-release]
 *
 * With --forget-release it makes the classic mistake, and holdall.leaks points it out. */
#include <holdall_lua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const char script[] = "local holdall, stream = require 'holdall', ...\n"
                             "local count, total = 0, 0\n"
                             "local function consume(image) count, total = count + 1, total + image:get(1, 1, 1) end\n"
                             "local leaks = holdall.leaks(function() stream(consume) end)\n"
                             "print(('%d images, whose first pixels add up to %d'):format(count, total))\n"
                             "print(leaks)\n"
                             "return #leaks";

static long image_count = 100000;
static bool forgets_release;

/* The caller releases `*image`. */
static holdall_status read_image(long number, holdall_tensor **image, holdall_error *error)
{
    static const int64_t shape[] = {3, 224, 224};
    const size_t size = sizeof(float[3][224][224]);
    float *pixels = malloc(size);
    if (pixels) pixels[0] = (float)(number % 256); /* a decoder would write them all */

    holdall_storage *storage;
    holdall_status status = holdall_storage_wrap(pixels, size, free, pixels, &storage, error);
    if (status != HOLDALL_OK) {
        free(pixels);
        return status;
    }
    status = holdall_tensor_new_view(storage, HOLDALL_FLOAT32, 0, 3, shape, NULL, image, error);
    holdall_storage_release(storage); /* the tensor has a reference of its own */
    return status;
}

/* stream(consume) */
static int stream(lua_State *L)
{
    for (long number = 0; number < image_count; number++) {
        holdall_tensor *image;
        holdall_error error;
        if (read_image(number, &image, &error) != HOLDALL_OK) return luaL_error(L, "%s", error.message);
        holdall_status status = holdall_lua_push_tensor(L, image, &error);
        if (!forgets_release) holdall_tensor_release(image); /* so has Lua */
        if (status != HOLDALL_OK) return luaL_error(L, "%s", error.message);

        lua_pushvalue(L, 1);
        lua_pushvalue(L, -2);
        lua_call(L, 1, 0);
        lua_pop(L, 1);
    }
    return 0;
}

static bool read_arguments(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *end = NULL;
        if (strcmp(argv[i], "--forget-release") == 0)
            forgets_release = true;
        else
            image_count = strtol(argv[i], &end, 10);
        if (end && (*end || image_count <= 0)) return false;
    }
    return true;
}

static bool run_script(lua_State *L)
{
    luaL_openlibs(L);
    lua_pushcfunction(L, stream);
    if (luaL_loadbuffer(L, script, strlen(script), "=script") == LUA_OK) {
        lua_insert(L, -2);
        if (lua_pcall(L, 1, 1, 0) == LUA_OK) return lua_tointeger(L, -1) == 0;
    }
    (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
    return false;
}

int main(int argc, char **argv)
{
    if (!read_arguments(argc, argv)) {
        (void)fputs("usage: push_tensors [count] [--forget-release]\n", stderr);
        return 2;
    }
    lua_State *L = luaL_newstate();
    if (!L) return EXIT_FAILURE;
    bool clean = run_script(L);
    lua_close(L);

    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0) printf("peak memory: %ld KiB\n", usage.ru_maxrss);
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
