/* A map from the addresses of objects that are 64 bytes or more apart to numbers. Each page of memory that holds one
 * gets a small array with a slot for every 64 bytes, so a walk through neighbouring objects stays in the cache, where a
 * hash table would miss it for each. A zeroed map is empty and valid. */
#pragma once

#include "core/collections/buffer.h"
#include "core/collections/identity_map.h"

enum {
    ADDRESS_SPACING_BITS = 6,
    ADDRESS_PAGE_BITS = 13,
    ADDRESS_SLOTS = 1 << (ADDRESS_PAGE_BITS - ADDRESS_SPACING_BITS)
};

typedef struct address_map {
    uint64_t latest_page; /* 0 for none */
    uint32_t *latest_slots;
    identity_map pages; /* to the index of their array */
    buffer slots;
} address_map;

/* Makes a page the latest. Returns false if memory is short. */
bool address_map_turn(address_map *map, uint64_t page);

/* The slot of an address beyond the first page, which holds 0 until the caller sets it; null if memory is short. It is
 * valid until the next call. */
static inline uint32_t *address_map_slot(address_map *map, uint64_t address)
{
    uint64_t page = address >> ADDRESS_PAGE_BITS;
    if (page != map->latest_page && UNLIKELY(!address_map_turn(map, page))) return NULL;
    return map->latest_slots + (address >> ADDRESS_SPACING_BITS) % ADDRESS_SLOTS;
}

/* What the slot holds, without making one. Other slots stay valid. */
uint32_t address_map_get(const address_map *map, uint64_t address);

static inline void address_map_clear(address_map *map)
{
    identity_map_clear(&map->pages);
    map->slots.size = 0;
    map->latest_page = 0;
}

static inline size_t address_map_held(const address_map *map)
{
    return identity_map_held(&map->pages) + map->slots.capacity;
}

void address_map_free(address_map *map);
