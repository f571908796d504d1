/* Transposes a matrix that is in the cache, by squares of vector registers. */
#pragma once

#include <stdint.h>

enum {
    TRANSPOSITION_BYTES = 16 /* of a row of a square */
};

/* Column i of `from` becomes row i of `to`. Pitches are the bytes from row to row, and `size` is an element's. The two
 * do not overlap, and neither side is shorter than a square's. */
void transposition_run(uint8_t *to, int64_t to_pitch, const uint8_t *from, int64_t from_pitch, int64_t width,
                       int64_t height, int64_t size);
