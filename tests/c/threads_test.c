/* Many threads at once on the same storages, messages and handles. `make test-tsan` runs this under ThreadSanitizer.
 * holdall is linked into this program, so the pools here also show that workers need no shared library. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/tensor/storage_registry.h"
#include "holdall_lua.h"

enum {
    THREADS = 6,
    BOARD_SLOTS = 8,
    TEXT_SIZE = 256
};

/* Where threads that know nothing of each other leave handles. */
static struct {
    pthread_mutex_t lock;
    char handles[BOARD_SLOTS][TEXT_SIZE];
} board = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* board(slot [, handle]) returns the handle that was in the slot. */
static int use_board(lua_State *L)
{
    char *slot = board.handles[luaL_checkint(L, 1) % BOARD_SLOTS], before[TEXT_SIZE];
    const char *posted = luaL_optstring(L, 2, NULL);
    pthread_mutex_lock(&board.lock);
    (void)snprintf(before, sizeof before, "%s", slot);
    if (posted) (void)snprintf(slot, TEXT_SIZE, "%s", posted);
    pthread_mutex_unlock(&board.lock);
    lua_pushstring(L, before);
    return 1;
}

typedef struct script {
    const char *source;
    int number;
    pthread_t thread;
    char fault[2000];
} script;

static lua_State *new_state(void)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "board", use_board);
    lua_getglobal(L, "package");
    lua_pushliteral(L, "");
    lua_setfield(L, -2, "cpath");
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_holdall_core);
    lua_setfield(L, -2, "holdall.core");
    lua_settop(L, 0);
    return L;
}

static void *run_script(void *context)
{
    script *run = context;
    lua_State *L = new_state();
    lua_pushinteger(L, run->number);
    lua_setglobal(L, "number");
    if (luaL_dostring(L, run->source)) (void)snprintf(run->fault, sizeof run->fault, "%s", lua_tostring(L, -1));
    lua_close(L);
    return NULL;
}

static void run_on_threads(const char *source, int count)
{
    script runs[THREADS];
    for (int i = 0; i < count; i++) {
        runs[i] = (script){.source = source, .number = i + 1};
        assert_int_equal(pthread_create(&runs[i].thread, NULL, run_script, &runs[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(runs[i].thread, NULL);
    for (int i = 0; i < count; i++)
        assert_string_equal(runs[i].fault, "");
}

static size_t live_storages(void)
{
    storage_entry *entries;
    size_t count;
    assert_int_equal(storage_registry_snapshot(&entries, &count, NULL), HOLDALL_OK);
    free(entries);
    return count;
}

static void threads_share_decode_and_release_the_same_storages(void **state)
{
    (void)state;
    lua_State *L = new_state();
    assert_false(luaL_dostring(L, "local holdall = require 'holdall'\n"
                                  "local private = holdall.tensor('int32', { 8, 64 }):fill(7)\n"
                                  "local shared = holdall.tensor('int32', { 64 }, { shared = true }):fill(7)\n"
                                  "origin = holdall.share { private, shared }\n"
                                  "board(0, origin:handle())"));
    assert_int_equal(live_storages(), 2);
    run_on_threads("local holdall, trusted, kept, hits = require 'holdall', { trusted = true }, {}, 0\n"
                   "local private, shared = unpack(holdall.decode(board(0), trusted))\n"
                   "math.randomseed(number)\n"
                   "for round = 1, 1500 do\n"
                   "  local row, fresh = private[math.random(8)], holdall.tensor('int32', { 4 }):fill(7)\n"
                   "  local function sum() return row[1] + shared[2] + fresh[3] end\n"
                   "  local message = holdall.share(sum, { processes = round % 10 == 0 })\n"
                   "  assert(holdall.decode(message:handle { once = round % 10 ~= 0 }, trusted)() == 21)\n"
                   "  board(math.random(7), message:handle())\n"
                   "  local place = math.random(4)\n"
                   "  if kept[place] and round % 3 > 0 then kept[place]:release() end\n"
                   "  kept[place] = message\n"
                   "  local handle = board(math.random(7))\n"
                   "  local ok, got = pcall(holdall.decode, handle, trusted)\n"
                   "  assert(ok and got() == 21 or handle == '' or got:find '^holdall: expired', got)\n"
                   "  hits = hits + (ok and 1 or 0)\n"
                   "  if round % 500 == 0 then holdall.census() end\n"
                   "end\n"
                   "assert(hits > 0)",
                   THREADS);
    lua_close(L);
    assert_int_equal(live_storages(), 0);
}

static void pools_on_many_threads_leave_no_storage(void **state)
{
    (void)state;
    run_on_threads("local holdall = require 'holdall'\n"
                   "local data, list = holdall.tensor('int32', { 300, 4 }):fill(7), {}\n"
                   "for i = 1, 300 do list[i] = i end\n"
                   "local function row(i) return data[i], holdall.tensor('int8', { i }) end\n"
                   "for _, storages in ipairs { 'share', 'copy' } do\n"
                   "  local pool = holdall.pool { workers = 3, storages = storages, backlog = 16 }\n"
                   "  local futures = {}\n"
                   "  pool:fd()\n"
                   "  for i = 1, 300 do\n"
                   "    futures[i] = pool:submit(row, i)\n"
                   "    if i % 3 == 0 and futures[i]:cancel() or i % 7 == 0 then futures[i] = nil end\n"
                   "    if i % 50 == 0 then pool:poll() collectgarbage() end\n"
                   "  end\n"
                   "  for _, future in pairs(futures) do assert(future:wait()[1] == 7) end\n"
                   "  assert(pool:map(row, list)[300][4] == 7)\n"
                   "  for i in pool:imap(row, list, { ordered = false }) do if i > 100 then break end end\n"
                   "  assert(not pcall(pool.map, pool, function(i) return data[i + 1] end, list))\n"
                   "  for i = 1, 30 do pool:submit(row, i) end\n"
                   "  pool:close()\n"
                   "end",
                   3);
    assert_int_equal(live_storages(), 0);
}

/* The endless jobs call the C library, as ThreadSanitizer delivers a signal only there. */
static void channels_stops_and_closes_race_and_leave_no_storage(void **state)
{
    (void)state;
    run_on_threads("local holdall = require 'holdall'\n"
                   "math.randomseed(number)\n"
                   "local function produce(out, other)\n"
                   "  while true do out:send { holdall.tensor('int8', { 9 }), other, out } end\n"
                   "end\n"
                   "local function relay(from, to)\n"
                   "  for value in from:values() do pcall(to.send, to, value, 0.001) end\n"
                   "end\n"
                   "local function spin(one, other)\n"
                   "  while true do pcall(holdall.wait_any, { one, other }) pcall(holdall.tensor, 'int8', { 9 }) end\n"
                   "end\n"
                   "for round = 1, 8 do\n"
                   "  local pool = holdall.pool { workers = 3 }\n"
                   "  for _ = 1, 12 do\n"
                   "    local ends, futures = { holdall.channel { capacity = 2 }, holdall.channel() }, {}\n"
                   "    ends[2]:fd()\n"
                   "    for i = 1, 5 do\n"
                   "      local to, first = i % 2 == 0 and pool:worker(math.random(3)) or pool, math.random(2)\n"
                   "      futures[i] = to:submit(({ produce, relay, spin })[i % 3 + 1], ends[first], ends[3 - first])\n"
                   "    end\n"
                   "    for _ = 1, math.random(20) do pcall(ends[1].receive, ends[math.random(2)], 0.001) end\n"
                   "    if math.random(2) == 1 then ends[math.random(2)]:close() end\n"
                   "    for _, future in ipairs(futures) do future:stop() end\n"
                   "    while futures[1] do\n"
                   "      local future = table.remove(futures, holdall.wait_any(futures, 60))\n"
                   "      local ok, fault = pcall(future.wait, future, 0)\n"
                   "      assert(ok or fault:find '^holdall: cancelled' or fault:find '^holdall: closed', fault)\n"
                   "    end\n"
                   "    assert(pool:submit(math.abs, -round):wait(60) == round)\n"
                   "  end\n"
                   "  for _ = 1, 5 do pool:submit(produce, holdall.channel(), holdall.channel()) end\n"
                   "  pool:close { stop = true }\n"
                   "end",
                   2);
    assert_int_equal(live_storages(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_decode_and_release_the_same_storages),
        cmocka_unit_test(pools_on_many_threads_leave_no_storage),
        cmocka_unit_test(channels_stops_and_closes_race_and_leave_no_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
