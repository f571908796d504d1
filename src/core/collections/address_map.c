#include "core/collections/address_map.h"

#include <string.h>

enum {
    CACHE_LINE = 64
};

bool address_map_turn(address_map *map, uint64_t page)
{
    size_t array_size = ADDRESS_SLOTS * sizeof(uint32_t);
    uint64_t key = page << ADDRESS_PAGE_BITS;
    if (!identity_map_reserve(&map->pages)) return false;
    identity_entry *entry = identity_map_find(&map->pages, key);
    if (!identity_map_holds(&map->pages, entry)) {
        void *slots = buffer_extend(&map->slots, array_size);
        if (!slots) return false;
        for (size_t at = 0; at < array_size; at += CACHE_LINE) {
            memset((char *)slots + at, 0, CACHE_LINE);
            KEEP_AS_LOOP;
        }
        identity_map_fill(&map->pages, entry, key, (uint32_t)(map->slots.size / array_size - 1));
    }
    map->latest_page = page;
    map->latest_slots = BUFFER_ITEMS(uint32_t, &map->slots) + (size_t)entry->number * ADDRESS_SLOTS;
    return true;
}

uint32_t address_map_get(const address_map *map, uint64_t address)
{
    if (map->pages.count == 0) return 0;
    const identity_entry *entry = identity_map_find(&map->pages, address >> ADDRESS_PAGE_BITS << ADDRESS_PAGE_BITS);
    if (!identity_map_holds(&map->pages, entry)) return 0;
    size_t slot = (address >> ADDRESS_SPACING_BITS) % ADDRESS_SLOTS;
    return BUFFER_ITEMS(uint32_t, &map->slots)[(size_t)entry->number * ADDRESS_SLOTS + slot];
}

void address_map_free(address_map *map)
{
    identity_map_free(&map->pages);
    buffer_free(&map->slots);
    map->latest_page = 0;
}
