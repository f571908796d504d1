/* Watches one call of a parser: the Lua lines that it runs, the memory that it takes, and reads past its input. */
#include <ctype.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "core/tensor/storage_registry.h"
#include "host.h"
#include "lua/raise.h"

/* Lines */

enum {
    LINE_COUNTERS = 1 << 15,
    STRING_PADDING = 4 /* LuaJIT ends a string with a zero byte, and rounds its size up */
};

/* libFuzzer treats each byte in this section as it does the counter of a branch in C. */
__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t line_counters[LINE_COUNTERS];

static uint32_t previous_line;
static uint8_t highest_count;

static uint32_t hash_of_source(const char *source)
{
    static const char *last_source;
    static uint32_t hash;
    if (source == last_source) return hash;
    hash = 0;
    for (last_source = source; *source; source++)
        hash = hash * 31 + (uint8_t)*source;
    return hash;
}

/* Counts the step from one line to the next, which tells the branches apart. */
static void count_line(lua_State *L, lua_Debug *frame)
{
    lua_getinfo(L, "S", frame);
    uint32_t line = (hash_of_source(frame->source) + (uint32_t)frame->currentline) * 0x9e3779b1U >> 16;
    uint8_t *counter = &line_counters[(line ^ previous_line) % LINE_COUNTERS];
    *counter += *counter < highest_count;
    previous_line = line >> 1;
}

/* Memory */

/* From sanitizer/allocator_interface.h, which GCC lacks, and GCC checks this file too. */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));
int __sanitizer_get_ownership(const volatile void *block);
size_t __sanitizer_get_allocated_size(const volatile void *block);

static bool is_measuring;
static int64_t bytes_held, most_bytes_held; /* above what was held as the call began */

static void note_malloc(const volatile void *block, size_t size)
{
    (void)block;
    bytes_held += (int64_t)size;
    if (bytes_held > most_bytes_held) most_bytes_held = bytes_held;
}

static void note_free(const volatile void *block)
{
    if (is_measuring && __sanitizer_get_ownership(block)) bytes_held -= (int64_t)__sanitizer_get_allocated_size(block);
}

/* Strings are interned, so an input of plain words may be the very string that C reads as a name, up to its zero. */
static bool may_be_a_name(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!isprint((uint8_t)bytes[i])) return false;
    return true;
}

/* observe(parse, bytes, ...) -> the peak of memory in bytes, then what pcall(parse, bytes, ...) gives */
static int observe(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    size_t padding = may_be_a_name(bytes, size) ? 0 : STRING_PADDING - size % STRING_PADDING;
    lua_pushvalue(L, 2);
    lua_insert(L, 1); /* keeps the string until its padding is given back */

    __asan_poison_memory_region(bytes + size, padding);
    previous_line = 0;
    bytes_held = most_bytes_held = 0;
    is_measuring = true;
    lua_sethook(L, count_line, LUA_MASKLINE, 0);
    int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
    lua_sethook(L, NULL, 0, 0);
    is_measuring = false;
    __asan_unpoison_memory_region(bytes + size, padding);

    luaL_checkstack(L, 1, NULL);
    lua_pushnumber(L, (lua_Number)most_bytes_held);
    lua_replace(L, 1);
    lua_pushboolean(L, status == 0);
    lua_insert(L, 2);
    return lua_gettop(L);
}

/* storages() -> how many the process has, and their bytes */
static int count_storages(lua_State *L)
{
    storage_entry *entries;
    size_t count, bytes = 0;
    holdall_error error;
    if (storage_registry_snapshot(&entries, &count, &error) != HOLDALL_OK) raise_error(L, &error);
    for (size_t i = 0; i < count; i++)
        bytes += entries[i].size;
    free(entries);
    lua_pushnumber(L, (lua_Number)count);
    lua_pushnumber(L, (lua_Number)bytes);
    return 2;
}

void observer_open(lua_State *L)
{
    static const luaL_Reg functions[] = {{"observe", observe}, {"storages", count_storages}, {NULL, NULL}};
    /* libFuzzer's -use_counters=0 does not reach these counters. */
    highest_count = getenv("FUZZ_BRANCHES_ONLY") ? 1 : UINT8_MAX;
    if (!__sanitizer_install_malloc_and_free_hooks(note_malloc, note_free)) luaL_error(L, "cannot watch malloc");
    luaL_setfuncs(L, functions, 0);
}
