#include "core/collections/buffer.h"

#include <string.h>

#include "core/os/pages.h"

enum {
    FIRST_CAPACITY = 256
};

bool buffer_grow(buffer *bytes, size_t extra, size_t ceiling)
{
    if (extra > (size_t)PTRDIFF_MAX - bytes->size) return false;
    size_t capacity = bytes->capacity ? 2 * bytes->capacity : FIRST_CAPACITY;
    if (capacity > ceiling) capacity = ceiling;
    if (capacity < bytes->size + extra) capacity = bytes->size + extra;
    if (capacity <= bytes->capacity) return true;
    uint8_t *data = pages_grow(bytes->data, bytes->capacity, capacity);
    if (!data) return false;
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

bool buffer_append(buffer *bytes, const void *data, size_t size)
{
    if (size == 0) return true;
    void *space = buffer_extend(bytes, size);
    if (space) memcpy(space, data, size);
    return space != NULL;
}

void buffer_free(buffer *bytes)
{
    pages_free(bytes->data, bytes->capacity);
    *bytes = (buffer){0};
}
