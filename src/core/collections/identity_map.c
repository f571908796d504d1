#include "core/collections/identity_map.h"

#include <stdlib.h>

#include "core/os/pages.h"

enum {
    FIRST_CAPACITY = 64
};

bool identity_map_grow(identity_map *map)
{
    identity_map grown = {.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY, .generation = 1};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries) return false;
    pages_prefer_huge(grown.entries, grown.capacity * sizeof *grown.entries);
    for (size_t i = 0; i < map->capacity; i++) {
        const identity_entry *entry = &map->entries[i];
        if (identity_map_holds(map, entry))
            identity_map_fill(&grown, identity_map_find(&grown, entry->key), entry->key, entry->number);
    }
    free(map->entries);
    *map = grown;
    return true;
}

void identity_map_free(identity_map *map)
{
    free(map->entries);
    *map = (identity_map){0};
}
