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

signal_hook signal_hook_prepare(lua_State *L, bool tuned, lua_Hook function)
{
    signal_hook hook = {.L = L, .function = function};
    if (!tuned) return hook;
    uint8_t *global = (uint8_t *)vm_thread_of(L)->collector, hooked[SEARCHED_BYTES];
    lua_sethook(L, function, LUA_MASKCOUNT, ODD_COUNT);
    memcpy(hooked, global, sizeof hooked);
    lua_sethook(L, NULL, 0, 0);

    size_t mask = 0, counts = 0;
    while (mask < sizeof hooked - 2 && hooked[mask] == global[mask])
        mask++;
    const hook_fields wanted = {{ODD_COUNT, ODD_COUNT}, function};
    while (counts < sizeof hooked - sizeof wanted && memcmp(hooked + counts, &wanted, sizeof wanted) != 0)
        counts += sizeof(lua_Hook);
    hook.every_instruction = hooked[mask + 1] ^ global[mask + 1];
    if ((hooked[mask] ^ global[mask]) != LUA_MASKCOUNT || !hook.every_instruction ||
        counts >= sizeof hooked - sizeof wanted)
        return hook;
    hook.mask = global + mask;
    hook.counts = (int32_t *)(void *)(global + counts);
    return hook;
}

void signal_hook_set(const signal_hook *hook)
{
    if (hook->mask && (hook->mask[1] & hook->every_instruction)) {
        *(volatile hook_fields *)hook->counts = (hook_fields){{1, 1}, hook->function};
        hook->mask[0] = (uint8_t)((hook->mask[0] & ~EVENT_BITS) | LUA_MASKCOUNT);
    } else {
        lua_sethook(hook->L, hook->function, LUA_MASKCOUNT, 1);
    }
}
