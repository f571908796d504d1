#include "lua/vm/signal_hook.h"

#include <string.h>

#include "lua/vm/layout.h"

enum {
    SEARCHED_BYTES = 512, /* the compiler's state and the dispatch table follow global_State in one block */
    ODD_COUNT = 0x5eed1e55,
    EVENT_BITS = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT
};

typedef struct hook_fields {
    int32_t counts[2];
    lua_Hook function;
} hook_fields;

static bool find_fields(signal_hook *hook, lua_State *L)
{
    uint8_t *global = (uint8_t *)vm_thread_of(L)->collector, hooked[SEARCHED_BYTES];
    lua_sethook(L, hook->function, LUA_MASKCOUNT, ODD_COUNT);
    memcpy(hooked, global, sizeof hooked);
    lua_sethook(L, NULL, 0, 0);

    size_t mask = 0, counts = 0;
    while (mask < sizeof hooked - 2 && hooked[mask] == global[mask])
        mask++;
    const hook_fields wanted = {{ODD_COUNT, ODD_COUNT}, hook->function};
    while (counts < sizeof hooked - sizeof wanted && memcmp(hooked + counts, &wanted, sizeof wanted) != 0)
        counts += sizeof(lua_Hook);
    hook->every_instruction = hooked[mask + 1] ^ global[mask + 1];
    if ((hooked[mask] ^ global[mask]) != LUA_MASKCOUNT || !hook->every_instruction ||
        counts >= sizeof hooked - sizeof wanted)
        return false;
    hook->mask = global + mask;
    hook->counts = (int32_t *)(void *)(global + counts);
    return true;
}

static int on_trace_event(lua_State *L)
{
    signal_hook *hook = lua_touserdata(L, lua_upvalueindex(1));
    const char *event = lua_tostring(L, 1);
    hook->is_recording = event && strcmp(event, "start") == 0;
    if (atomic_exchange(&hook->is_put_off, false)) signal_hook_set(hook);
    return 0;
}

/* A LuaJIT that was built without events refuses. */
static void follow_traces(signal_hook *hook, lua_State *L)
{
    int top = lua_gettop(L);
    lua_getglobal(L, "jit");
    lua_getfield(L, -1, "attach");
    lua_pushlightuserdata(L, hook);
    lua_pushcclosure(L, on_trace_event, 1);
    lua_pushliteral(L, "trace");
    lua_pcall(L, 2, 0, 0);
    lua_settop(L, top);
}

void signal_hook_prepare(signal_hook *hook, lua_State *L, bool tuned, lua_Hook function)
{
    hook->function = function;
    if (!tuned || !find_fields(hook, L)) follow_traces(hook, L);
    hook->L = L;
}

void signal_hook_set(signal_hook *hook)
{
    if (hook->mask && (hook->mask[1] & hook->every_instruction)) {
        *(volatile hook_fields *)hook->counts = (hook_fields){{1, 1}, hook->function};
        hook->mask[0] = (uint8_t)((hook->mask[0] & ~EVENT_BITS) | LUA_MASKCOUNT);
    } else if (hook->is_recording) {
        hook->is_put_off = true;
    } else {
        lua_sethook(hook->L, hook->function, LUA_MASKCOUNT, 1);
    }
}
