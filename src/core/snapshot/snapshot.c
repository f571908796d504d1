#include "core/snapshot/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "core/checksum.h"

enum {
    MOST_SHAPES = 1 << 16 /* tables with yet other keys count as dictionaries */
};

uint32_t snapshot_add_text(snapshot *objects, const char *bytes, size_t length)
{
    size_t start = objects->texts.size;
    if (length > SNAPSHOT_LONGEST_TEXT) length = SNAPSHOT_LONGEST_TEXT;
    uint8_t *text = start < GRAPH_NONE ? buffer_extend(&objects->texts, length + 1) : NULL;
    if (!text) return GRAPH_NONE;
    text[0] = (uint8_t)length;
    memcpy(text + 1, bytes, length);
    return (uint32_t)start;
}

uint32_t snapshot_intern_text(snapshot *objects, const char *bytes, size_t length)
{
    if (!identity_map_reserve(&objects->known_texts)) return GRAPH_NONE;
    uint64_t hash = checksum_of(bytes, length);
    identity_entry *entry = identity_map_find(&objects->known_texts, hash);
    if (identity_map_holds(&objects->known_texts, entry)) return entry->number;
    uint32_t text = snapshot_add_text(objects, bytes, length);
    if (text != GRAPH_NONE) identity_map_fill(&objects->known_texts, entry, hash, text);
    return text;
}

/* The finalizer of SplitMix64. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static identity_entry *find_shape(const snapshot *objects, const uint32_t *keys, const snapshot_shape *shape,
                                  uint64_t *hash)
{
    *hash = scramble((uint64_t)shape->field_count << 32);
    for (uint32_t i = 0; i < shape->key_count; i++)
        *hash += scramble(keys[i]); /* a sum, as the order of the keys means nothing */
    return identity_map_find(&objects->known_shapes, *hash);
}

uint32_t snapshot_intern_shape(snapshot *objects, const uint32_t *keys, uint32_t key_count, uint32_t field_count)
{
    if (!identity_map_reserve(&objects->known_shapes)) return GRAPH_NONE;
    uint32_t number = (uint32_t)BUFFER_COUNT(snapshot_shape, &objects->shapes);
    snapshot_shape shape = {(uint32_t)BUFFER_COUNT(uint32_t, &objects->keys), key_count, field_count};
    uint64_t hash;
    identity_entry *entry = find_shape(objects, keys, &shape, &hash);
    if (!identity_map_holds(&objects->known_shapes, entry) && number >= MOST_SHAPES) {
        shape.key_count = 0;
        entry = find_shape(objects, keys, &shape, &hash);
    }
    if (identity_map_holds(&objects->known_shapes, entry)) return entry->number;
    if (!buffer_append(&objects->keys, keys, shape.key_count * sizeof *keys) ||
        !buffer_append(&objects->shapes, &shape, sizeof shape))
        return GRAPH_NONE;
    identity_map_fill(&objects->known_shapes, entry, hash, number);
    return number;
}

void snapshot_free(snapshot *objects)
{
    buffer *buffers[] = {&objects->nodes,  &objects->links, &objects->conditions,    &objects->texts,
                         &objects->shapes, &objects->keys,  &objects->storage_bytes, &objects->view_bytes};
    for (size_t i = 0; i < sizeof buffers / sizeof(buffer *); i++)
        buffer_free(buffers[i]);
    identity_map_free(&objects->known_texts);
    identity_map_free(&objects->known_shapes);
    free(objects->routes);
    free(objects->order);
    free(objects->spans);
    retention_free(&objects->tree);
    *objects = (snapshot){0};
}
