#include "lua/state/key_cache.h"

#include "lua/state/reference.h"

void key_cache_open(key_cache *cache, lua_State *L)
{
    lua_createtable(L, 1 << KEY_CACHE_BITS, 0);
    cache->anchors = reference_new(L);
}

word key_cache_add(key_cache *cache, lua_State *L, const uint8_t *bytes, uint32_t size)
{
    key_text text = key_text_of(bytes, size);
    size_t index = key_cache_index(text);
    lua_rawgeti(L, LUA_REGISTRYINDEX, cache->anchors);
    lua_pushlstring(L, (const char *)bytes, size);
    cache->entries[index] = (struct key_entry){text, *vm_top_slot(L), size + 1};
    lua_rawseti(L, -2, (int)index + 1);
    lua_pop(L, 1);
    return cache->entries[index].string;
}
