/* Tells text from other bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Overlong forms, surrogates and code points past U+10FFFF are not valid. */
bool utf8_is_valid(const uint8_t *bytes, size_t size);

static inline bool utf8_is_ascii(const uint8_t *bytes, size_t size)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= bytes[i];
    return bits < 0x80;
}
