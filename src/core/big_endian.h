/* Numbers of a fixed width in headers, at any alignment. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "core/compiler.h"

/* `width` is from 1 to 8 bytes. */
static ALWAYS_INLINE uint64_t big_endian_load(const uint8_t *bytes, unsigned width)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, width);
    return __builtin_bswap64(bits) >> (64 - 8 * width);
}

static ALWAYS_INLINE void big_endian_store(uint8_t *bytes, unsigned width, uint64_t number)
{
    uint64_t bits = __builtin_bswap64(number << (64 - 8 * width));
    memcpy(bytes, &bits, width);
}
