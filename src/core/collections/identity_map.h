/* A map from 64-bit keys, mostly addresses, to numbers. Clearing it takes constant time, so one map serves many walks.
 * A zeroed map is empty and valid. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"

typedef struct identity_entry {
    uint64_t key;
    uint32_t number;
    uint32_t generation; /* the entry is empty unless this is the map's */
} identity_entry;

typedef struct identity_map {
    identity_entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
    uint32_t generation;
} identity_map;

bool identity_map_grow(identity_map *map);

/* Makes room for one more entry. Returns false, and changes nothing, if memory is short. */
static inline bool identity_map_reserve(identity_map *map)
{
    return LIKELY(2 * map->count < map->capacity) || identity_map_grow(map);
}

/* The entry of `key`, or the empty one where it belongs. Needs identity_map_reserve first. */
static inline identity_entry *identity_map_find(const identity_map *map, uint64_t key)
{
    /* Objects that are neighbours in a page stay neighbours here, which spares the cache. Pages are scattered. */
    size_t index = (size_t)((key >> 4) + ((key >> 12) * UINT64_C(0x9e3779b97f4a7c15) >> 32));
    for (;; index++) {
        identity_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (entry->generation != map->generation || entry->key == key) return entry;
    }
}

static inline bool identity_map_holds(const identity_map *map, const identity_entry *entry)
{
    return entry->generation == map->generation;
}

/* Fills the empty entry that the latest identity_map_find returned. */
static inline void identity_map_fill(identity_map *map, identity_entry *entry, uint64_t key, uint32_t number)
{
    *entry = (identity_entry){key, number, map->generation};
    map->count++;
}

static inline size_t identity_map_held(const identity_map *map)
{
    return map->capacity * sizeof(identity_entry);
}

void identity_map_free(identity_map *map);

static inline void identity_map_clear(identity_map *map)
{
    if (map->count > 0 && ++map->generation == 0) identity_map_free(map);
    map->count = 0;
}
