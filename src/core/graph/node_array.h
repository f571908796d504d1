/* Arrays with an entry for each node or edge of a graph, which the graph algorithms fill at once. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "core/graph/graph.h"
#include "core/os/pages.h"

/* Not initialised; null if memory is short. The caller frees it. */
static inline void *node_array_new(uint32_t count, size_t entry_size)
{
    size_t size = ((size_t)count + 1) * entry_size;
    void *entries = malloc(size);
    if (entries) pages_prefer_huge(entries, size);
    return entries;
}

/* The same, with GRAPH_NONE in every uint32_t. */
static inline void *node_array_of_none(uint32_t count, size_t entry_size)
{
    void *entries = node_array_new(count, entry_size);
    return entries ? memset(entries, 0xff, count * entry_size) : NULL;
}
