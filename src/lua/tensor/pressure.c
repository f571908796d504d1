#include "lua/tensor/pressure.h"

#include <lauxlib.h>
#include <limits.h>

#include "core/checksum.h"
#include "core/tensor/storage_registry.h"
#include "lua/bindings.h"

#define LEDGER "holdall.pressure.type"

static char registry_key;

/* Any step starts a cycle, and a small heap's whole cycle is a few steps. So debt is paid in instalments. */
enum {
    INSTALMENT = 8 << 20,
    OBJECT_COST = 512, /* about the bytes of a view's and a small storage's records */
    REMEMBERED_PLACES = 61
};

typedef struct ledger {
    size_t debt, object_debt;
    int observer;
    uint64_t places[REMEMBERED_PLACES]; /* digests of those in shared memory that were charged last */
} ledger;

static int close_ledger(lua_State *L)
{
    ledger *account = luaL_checkudata(L, 1, LEDGER);
    storage_observer_close(account->observer);
    account->observer = -1;
    return 0;
}

static ledger *ledger_of(lua_State *L)
{
    lua_pushlightuserdata(L, &registry_key);
    lua_rawget(L, LUA_REGISTRYINDEX);
    ledger *account = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (account) return account;

    static const userdata_type type = {LEDGER, .finalizer = close_ledger};
    lua_pushlightuserdata(L, &registry_key);
    account = binding_push_userdata(L, sizeof *account, &type);
    account->observer = -1;
    lua_rawset(L, LUA_REGISTRYINDEX);
    account->observer = storage_observer_open();
    return account;
}

static void charge(lua_State *L, ledger *account, size_t bytes)
{
    if (__builtin_add_overflow(account->debt, bytes, &account->debt)) account->debt = SIZE_MAX;
    if (account->debt < INSTALMENT) return;
    size_t kibibytes = account->debt >> 10;
    account->debt = 0;
    /* A step would restart a collector that was stopped. */
    if (lua_gc(L, LUA_GCISRUNNING, 0)) lua_gc(L, LUA_GCSTEP, kibibytes < INT_MAX ? (int)kibibytes : INT_MAX);
}

void pressure_add(lua_State *L, size_t bytes)
{
    charge(L, ledger_of(L), bytes);
}

/* A cycle takes time for every object that lives, so the objects between two must grow in number with the heap. */
void pressure_add_object(lua_State *L)
{
    ledger *account = ledger_of(L);
    size_t bytes = account->object_debt += OBJECT_COST;
    if (bytes < INSTALMENT || bytes >> 10 < (size_t)lua_gc(L, LUA_GCCOUNT, 0) / 2) return;
    account->object_debt = 0;
    charge(L, account, bytes);
}

/* Each message from another process brings a new storage, even for the memory that the one before it had. */
static bool was_charged(ledger *account, const holdall_storage *storage)
{
    storage_backing backing;
    if (storage_kind_of(storage) != STORAGE_SHARED || storage_find_backing(storage, &backing, NULL) != HOLDALL_OK)
        return false;
    const uint64_t place[] = {backing.inode, backing.offset, backing.size};
    uint64_t digest = checksum_of((const uint8_t *)place, sizeof place);
    uint64_t *slot = &account->places[digest % REMEMBERED_PLACES];
    bool is_known = *slot == digest;
    *slot = digest;
    return is_known;
}

void pressure_add_storage(lua_State *L, holdall_storage *storage)
{
    ledger *account = ledger_of(L);
    if (storage_first_sight(storage, account->observer) && !was_charged(account, storage))
        charge(L, account, holdall_storage_size(storage));
}

void pressure_exempt(lua_State *L, holdall_storage *storage)
{
    (void)storage_first_sight(storage, ledger_of(L)->observer);
}

bool pressure_relieve(lua_State *L, holdall_status status)
{
    if (status != HOLDALL_NO_MEMORY && status != HOLDALL_IO) return false;
    bool running = lua_gc(L, LUA_GCISRUNNING, 0);
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_gc(L, LUA_GCCOLLECT, 0); /* for what weak tables and finalized objects held */
    if (!running) lua_gc(L, LUA_GCSTOP, 0);
    return true;
}
