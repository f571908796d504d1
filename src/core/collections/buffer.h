/* A growing array of bytes, or of items of one type. A zeroed buffer is empty and valid. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"

typedef struct buffer {
    uint8_t *data;
    size_t size; /* in bytes, as is the capacity */
    size_t capacity;
} buffer;

#define BUFFER_ITEMS(type, items) ((type *)(void *)(items)->data)
#define BUFFER_COUNT(type, items) ((items)->size / sizeof(type))

/* Makes room for `extra` more bytes, with spare room up to a capacity of `ceiling`. `data` may move.
 * Returns false, and changes nothing, if memory is short. */
bool buffer_grow(buffer *bytes, size_t extra, size_t ceiling);

static inline bool buffer_reserve(buffer *bytes, size_t extra)
{
    return LIKELY(bytes->capacity - bytes->size >= extra) || buffer_grow(bytes, extra, SIZE_MAX);
}

/* Adds `size` bytes, which must not be 0, for the caller to fill. Returns them, or null if memory is short. */
static inline void *buffer_extend(buffer *bytes, size_t size)
{
    if (!buffer_reserve(bytes, size)) return NULL;
    bytes->size += size;
    return bytes->data + bytes->size - size;
}

/* Returns false, and changes nothing, if memory is short. */
bool buffer_append(buffer *bytes, const void *data, size_t size);

/* Leaves the buffer empty and valid. */
void buffer_free(buffer *bytes);
