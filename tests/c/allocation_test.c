/* Fails each allocation of an operation in turn, Lua's and the library's, and fills the disk at each write. Every
 * attempt has a fresh state. tests/fault_scenes.lua has the operations.
 *
 * By default it fails a sample of them. With a pattern of tests' names as its argument, it fails every one. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <xxhash.h>

#include "core/tensor/storage_registry.h"
#include "lua/vm/layout.h"
#include "lua/vm/self_test.h"

int luaopen_holdall_core(lua_State *L);

enum {
    SAMPLES = 12
};

typedef enum resource {
    MEMORY,
    DISK
} resource;

/* Workers ask too, so all of it is atomic. */
static struct {
    _Atomic resource scarce;
    atomic_long grants, requests;
    atomic_bool is_armed;
    atomic_bool is_lasting; /* or only the first request past the grants fails */
} fault;

static atomic_long blocks, mappings;
static bool is_vm_known;
static _Thread_local bool is_exempt;

static bool is_denied(resource wanted)
{
    if (!fault.is_armed || is_exempt || fault.scarce != wanted) return false;
    long earlier = fault.requests++;
    if (fault.is_lasting ? earlier < fault.grants : earlier != fault.grants) return false;
    errno = wanted == DISK ? ENOSPC : ENOMEM;
    return true;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chose these names

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(free);
WRAP(realpath);
WRAP(mmap);
WRAP(munmap);
WRAP(pthread_create);
WRAP(XXH3_createState);
WRAP(XXH3_freeState);
WRAP(luaL_newstate);
WRAP(luaL_openlibs);
WRAP(pwrite);

void *__wrap_malloc(size_t size)
{
    return is_denied(MEMORY) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_denied(MEMORY) ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (!block) return __wrap_malloc(size);
    return is_denied(MEMORY) ? NULL : __real_realloc(block, size);
}

void __wrap_free(void *block)
{
    blocks -= block != NULL;
    __real_free(block);
}

char *__wrap_realpath(const char *path, char *resolved)
{
    if (resolved) return __real_realpath(path, resolved);
    return is_denied(MEMORY) ? NULL : counted(__real_realpath(path, NULL));
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    void *mapping = is_denied(MEMORY) ? MAP_FAILED : __real_mmap(address, size, protection, flags, descriptor, offset);
    mappings += mapping != MAP_FAILED;
    return mapping;
}

int __wrap_munmap(void *address, size_t size)
{
    mappings--;
    return __real_munmap(address, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context)
{
    return is_denied(MEMORY) ? EAGAIN : __real_pthread_create(thread, attributes, run, context);
}

XXH3_state_t *__wrap_XXH3_createState(void)
{
    return is_denied(MEMORY) ? NULL : counted(__real_XXH3_createState());
}

XXH_errorcode __wrap_XXH3_freeState(XXH3_state_t *state)
{
    blocks -= state != NULL;
    return __real_XXH3_freeState(state);
}

/* Writes are short too, so that the disk fills at many places. */
ssize_t __wrap_pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    return is_denied(DISK) ? -1 : __real_pwrite(descriptor, bytes, size > 61 ? 61 : size, offset);
}

/* LuaJIT counts on shrinking to succeed. */
static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    if (size == 0) {
        __wrap_free(block);
        return NULL;
    }
    if (block && size <= old_size) return __real_realloc(block, size);
    void *grown = __wrap_realloc(block, size);
    /* Older LuaJITs push their error at a `top` that a Lua function has left behind, and so over its frame. */
    vm_thread *thread = context;
    if (!grown && thread && thread->top < thread->base) thread->top = thread->base;
    return grown;
}

/* It fails as a whole, as LuaJIT may crash when it cannot finish a state. */
lua_State *__wrap_luaL_newstate(void)
{
    if (is_denied(MEMORY)) return NULL;
    is_exempt = true;
    lua_State *L = lua_newstate(allocate, NULL);
    is_exempt = false;
    if (L && is_vm_known) lua_setallocf(L, allocate, L);
    return L;
}

/* Steers round two faults of LuaJIT's own when memory runs out: compiled code may crash, and its searcher may leave a
 * file open. */
void __wrap_luaL_openlibs(lua_State *L)
{
    __real_luaL_openlibs(L);
    luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    if (luaL_loadstring(L, "package.loaders[2] = function(name)\n"
                           "  local path = package.searchpath(name, package.path)\n"
                           "  if not path then return end\n"
                           "  local file = assert(io.open(path))\n"
                           "  local source = file:read '*a'\n"
                           "  return file:close() and assert(loadstring(source, '@' .. path))\n"
                           "end") != 0)
        lua_error(L);
    lua_call(L, 0, 0);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool is_thorough;
static char folder[] = "/tmp/holdall-faults-XXXXXX";

static int count_entries(const char *path)
{
    DIR *listing = opendir(path);
    assert_non_null(listing);
    int count = 0;
    while (readdir(listing)) // NOLINT(concurrency-mt-unsafe): no other thread has this listing
        count++;
    closedir(listing);
    return count;
}

typedef struct trial {
    const char *scene;
    resource scarce;
    bool is_portable;
} trial;

static void call(lua_State *L, int arguments, int results)
{
    if (lua_pcall(L, arguments, results, 0) != 0)
        fail_msg("after %ld grants%s: %s", (long)fault.grants, fault.is_lasting ? " only" : "", lua_tostring(L, -1));
}

/* Leaves two functions on the stack: one that judges the outcome, and the operation. */
static lua_State *set_scene(const char *scene)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_findtable(L, LUA_REGISTRYINDEX, "_PRELOAD", 1);
    lua_pushcfunction(L, luaopen_holdall_core);
    lua_setfield(L, -2, "holdall.core");
    lua_getglobal(L, "require");
    lua_pushliteral(L, "fault_scenes");
    call(L, 1, 1);
    lua_pushstring(L, scene);
    lua_pushstring(L, folder);
    call(L, 2, 2);
    return L;
}

static size_t count_storages(lua_State *L)
{
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_gc(L, LUA_GCCOLLECT, 0);
    storage_entry *entries;
    size_t count;
    assert_int_equal(storage_registry_snapshot(&entries, &count, NULL), HOLDALL_OK);
    free(entries);
    return count;
}

/* The decoder's pause does not show in the public API. */
static bool collector_runs(lua_State *L)
{
    return lua_gc(L, LUA_GCISRUNNING, 0) && !(is_vm_known && vm_thread_of(L)->collector->threshold == INT64_MAX);
}

/* Returns how many requests the operation made. */
static long attempt(const trial *plan, long grants, bool is_lasting)
{
    long blocks_before = blocks, mappings_before = mappings;
    int descriptors = count_entries("/proc/self/fd"), files = count_entries(folder);
    lua_State *L = set_scene(plan->scene);
    size_t storages = count_storages(L);
    fault.scarce = plan->scarce;
    fault.grants = grants;
    fault.requests = 0;
    fault.is_lasting = is_lasting;
    fault.is_armed = true;
    int status = lua_pcall(L, 0, 1, 0);
    fault.is_armed = false;
    assert_true(collector_runs(L));
    lua_pushboolean(L, status == 0);
    lua_pushboolean(L, fault.requests > grants);
    call(L, 3, 0);
    assert_in_range(count_storages(L), 0, storages);
    lua_close(L);
    assert_int_equal(blocks, blocks_before);
    assert_int_equal(mappings, mappings_before);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(count_entries(folder), files);
    return fault.requests;
}

static void fail_each_request(void **state)
{
    const trial *plan = *state;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no worker runs yet
    if (getenv("HOLDALL_SANITIZED") && strcmp(plan->scene, "load_safetensors") == 0) {
        print_message("# not under a sanitizer, as cjson leaks its buffer when Lua has no memory\n");
        skip();
    }
    setenv("HOLDALL_PORTABLE", plan->is_portable ? "1" : "0", 1); // NOLINT(concurrency-mt-unsafe): no worker runs yet
    long requests = attempt(plan, LONG_MAX, false);
    assert_true(requests > 0);
    long step = is_thorough ? 1 : 1 + requests / SAMPLES;
    for (long grants = 0; grants < requests; grants += step) {
        attempt(plan, grants, false);
        attempt(plan, grants + step / 2, true);
    }
}

#define TRIAL(name, ...)                                                                                               \
    {                                                                                                                  \
        name, fail_each_request, NULL, NULL, &(trial)                                                                  \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }
#define MEMORY_TRIAL(scene) TRIAL(scene "_survives_a_lack_of_memory", scene, MEMORY, false)
#define PORTABLE_TRIAL(scene) TRIAL("portable_" scene "_survives_a_lack_of_memory", scene, MEMORY, true)
#define DISK_TRIAL(scene) TRIAL(scene "_survives_short_writes_and_a_full_disk", scene, DISK, false)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        MEMORY_TRIAL("encode"),
        PORTABLE_TRIAL("encode"),
        MEMORY_TRIAL("share"),
        PORTABLE_TRIAL("share"),
        MEMORY_TRIAL("decode"),
        PORTABLE_TRIAL("decode"),
        MEMORY_TRIAL("decode_untrusted"),
        MEMORY_TRIAL("handle"),
        MEMORY_TRIAL("take"),
        MEMORY_TRIAL("coroutine"),
        MEMORY_TRIAL("refuse"),
        MEMORY_TRIAL("audit"),
        MEMORY_TRIAL("snapshot"),
        MEMORY_TRIAL("first_use"),
        MEMORY_TRIAL("msgpack"),
        MEMORY_TRIAL("save"),
        MEMORY_TRIAL("load"),
        MEMORY_TRIAL("map"),
        MEMORY_TRIAL("append"),
        MEMORY_TRIAL("save_npy"),
        MEMORY_TRIAL("load_npy"),
        MEMORY_TRIAL("save_t7"),
        MEMORY_TRIAL("load_t7"),
        MEMORY_TRIAL("save_safetensors"),
        MEMORY_TRIAL("load_safetensors"),
        MEMORY_TRIAL("pool"),
        MEMORY_TRIAL("submit"),
        MEMORY_TRIAL("channel"),
        MEMORY_TRIAL("map_in_pool"),
        DISK_TRIAL("save"),
        DISK_TRIAL("append"),
        DISK_TRIAL("save_npy"),
        DISK_TRIAL("save_t7"),
        DISK_TRIAL("save_safetensors"),
    };
    lua_State *L = luaL_newstate();
    is_vm_known = vm_is_known(L);
    lua_close(L);
    is_thorough = argc > 1;
    if (is_thorough) cmocka_set_test_filter(argv[1]);
    if (!mkdtemp(folder)) return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
