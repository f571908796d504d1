/* The short keys that the decoder met last, as strings. Messages of one program repeat their keys, and interning them
 * again would be a third of the work for a small one. Only the tuned path has any. */
#pragma once

#include "lua/vm/heap.h"

enum {
    KEY_CACHE_LONGEST = 16,
    KEY_CACHE_BITS = 8,
    KEY_CACHE_MOST_KEYS = 32 /* of one table; more are a dictionary's, and would only churn the cache */
};

/* With the size, these two hold every byte of a key. */
typedef struct key_text {
    uint64_t head, tail;
} key_text;

typedef struct key_cache {
    int anchors; /* a registry reference to a list that keeps each entry's string alive */
    struct key_entry {
        key_text text;
        word string;
        uint32_t size_plus_one; /* 0 while the entry is empty */
    } entries[1 << KEY_CACHE_BITS];
} key_cache;

/* `cache` is zeroed. May raise for lack of memory. */
void key_cache_open(key_cache *cache, lua_State *L);

word key_cache_add(key_cache *cache, lua_State *L, const uint8_t *bytes, uint32_t size);

static ALWAYS_INLINE key_text key_text_of(const uint8_t *bytes, uint32_t size)
{
    key_text text = {0, 0};
    if (size >= 8) {
        memcpy(&text.head, bytes, 8);
        memcpy(&text.tail, bytes + size - 8, 8);
    } else if (size >= 4) {
        memcpy(&text.head, bytes, 4);
        memcpy(&text.tail, bytes + size - 4, 4);
    } else if (size > 0) {
        text.head = bytes[0] | (unsigned)bytes[size / 2] << 8 | (unsigned)bytes[size - 1] << 16;
    }
    return text;
}

static ALWAYS_INLINE size_t key_cache_index(key_text text)
{
    return (size_t)((text.head + 31 * text.tail) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - KEY_CACHE_BITS));
}

/* The string of at most KEY_CACHE_LONGEST bytes, alive until the next call. It may run the collector, and may raise. */
static ALWAYS_INLINE word key_cache_get(key_cache *cache, lua_State *L, const uint8_t *bytes, uint32_t size)
{
    key_text text = key_text_of(bytes, size);
    const struct key_entry *entry = &cache->entries[key_cache_index(text)];
    bool is_hit = entry->text.head == text.head && entry->text.tail == text.tail && entry->size_plus_one == size + 1;
    return LIKELY(is_hit) ? entry->string : key_cache_add(cache, L, bytes, size);
}

/* The string of any size, on either path. It is as safe as one from key_cache_get. */
static ALWAYS_INLINE word key_cache_make(key_cache *cache, heap *values, const uint8_t *bytes, uint32_t size)
{
    if (values->tuned && size <= KEY_CACHE_LONGEST) return key_cache_get(cache, values->L, bytes, size);
    lua_pushlstring(values->L, (const char *)bytes, size);
    return heap_pop(values);
}
