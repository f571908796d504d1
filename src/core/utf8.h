/* Tells text from other bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Overlong forms, surrogates and code points past U+10FFFF are not valid. */
bool utf8_is_valid(const uint8_t *bytes, size_t size);

static inline bool utf8_is_ascii(const uint8_t *bytes, size_t size)
{
    if (size < 4) return size == 0 || (bytes[0] | bytes[size / 2] | bytes[size - 1]) < 0x80;
    uint32_t bits, more;
    memcpy(&bits, bytes + size - 4, 4);
    for (size_t i = 0; i + 4 < size; i += 4) {
        memcpy(&more, bytes + i, 4);
        bits |= more;
    }
    return (bits & 0x80808080) == 0;
}
