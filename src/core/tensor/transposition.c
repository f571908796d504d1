#include "core/tensor/transposition.h"

#include <string.h>

#include "core/compiler.h"

/* Every 64-bit processor has registers of this size, so nothing is chosen at run time. */
typedef uint8_t vector __attribute__((vector_size(TRANSPOSITION_BYTES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

/* Takes elements from `a` and `b` in turn, from byte `first` of each: PUNPCK on x86, and ZIP on arm64. */
#define LANE(i, size, first) ((i) / (size) % 2 * 16 + (i) / (2 * (size)) * (size) + (i) % (size) + (first))
#define LANES(i, ...)                                                                                                  \
    LANE(i, __VA_ARGS__), LANE((i) + 1, __VA_ARGS__), LANE((i) + 2, __VA_ARGS__), LANE((i) + 3, __VA_ARGS__)
#define INTERLEAVE(a, b, ...)                                                                                          \
    SHUFFLE(a, b, LANES(0, __VA_ARGS__), LANES(4, __VA_ARGS__), LANES(8, __VA_ARGS__), LANES(12, __VA_ARGS__))

static ALWAYS_INLINE void interleave(vector out[2], vector a, vector b, int size)
{
    switch (size) { /* the lanes must be constant expressions */
    case 1: out[0] = INTERLEAVE(a, b, 1, 0), out[1] = INTERLEAVE(a, b, 1, 8); break;
    case 2: out[0] = INTERLEAVE(a, b, 2, 0), out[1] = INTERLEAVE(a, b, 2, 8); break;
    case 4: out[0] = INTERLEAVE(a, b, 4, 0), out[1] = INTERLEAVE(a, b, 4, 8); break;
    default: out[0] = INTERLEAVE(a, b, 8, 0), out[1] = INTERLEAVE(a, b, 8, 8);
    }
}

/* log2(side) perfect shuffles transpose a square. */
static ALWAYS_INLINE void transpose_square(uint8_t *to, int64_t to_pitch, const uint8_t *from, int64_t from_pitch,
                                           int size)
{
    int side = TRANSPOSITION_BYTES / size;
    vector rows[TRANSPOSITION_BYTES], next[TRANSPOSITION_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(&rows[i], from + i * from_pitch, sizeof *rows);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
#pragma GCC unroll 8
        for (int i = 0; i < side / 2; i++)
            interleave(&next[2 * i], rows[i], rows[i + side / 2], size);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(to + i * to_pitch, &rows[i], sizeof *rows);
}

/* The last square of a row or a column overlaps the one before it, so that no edge is left over. */
static ALWAYS_INLINE void transpose_all(uint8_t *to, int64_t to_pitch, const uint8_t *from, int64_t from_pitch,
                                        int64_t width, int64_t height, int size)
{
    int side = TRANSPOSITION_BYTES / size;
    for (int64_t left = 0; left < width; left += side) {
        int64_t column = left < width - side ? left : width - side;
        for (int64_t top = 0; top < height; top += side) {
            int64_t row = top < height - side ? top : height - side;
            transpose_square(to + column * to_pitch + row * size, to_pitch, from + row * from_pitch + column * size,
                             from_pitch, size);
        }
    }
}

void transposition_run(uint8_t *to, int64_t to_pitch, const uint8_t *from, int64_t from_pitch, int64_t width,
                       int64_t height, int64_t size)
{
    switch (size) {
    case 1: transpose_all(to, to_pitch, from, from_pitch, width, height, 1); break;
    case 2: transpose_all(to, to_pitch, from, from_pitch, width, height, 2); break;
    case 4: transpose_all(to, to_pitch, from, from_pitch, width, height, 4); break;
    case 8: transpose_all(to, to_pitch, from, from_pitch, width, height, 8); break;
    default: transpose_all(to, to_pitch, from, from_pitch, width, height, 16);
    }
}
