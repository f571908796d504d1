/* The loops of conversion.c, which compiles them once for each set of instructions. They have no branches, so that the
 * compiler vectorises them, and no casts from floats to integers, so that no input makes them undefined. */
#pragma once

#include <math.h>
#include <string.h>

#include "core/compiler.h"
#include "core/tensor/small_float.h"

#define FLOAT_SIGN 0x80000000U
#define FLOAT_INFINITY 0x7f800000U
#define FLOAT_NAN 0x7fc00000U /* without a payload, which LuaJIT could take for a pointer */

/* Adding one of these rounds a number to an integer, which the low bits of the sum then hold. */
#define FLOAT_ROUNDER 0x1.8p23F
#define DOUBLE_ROUNDER 0x1.8p52
#define DOUBLE_ROUNDER_REACH 0x1p51

#define REINTERPRET(name, to_type, from_type)                                                                          \
    static ALWAYS_INLINE to_type name(from_type value)                                                                 \
    {                                                                                                                  \
        to_type result;                                                                                                \
        memcpy(&result, &value, sizeof result);                                                                        \
        return result;                                                                                                 \
    }

REINTERPRET(float_bits, uint32_t, float)
REINTERPRET(float_from_bits, float, uint32_t)
REINTERPRET(double_bits, uint64_t, double)
REINTERPRET(double_from_bits, double, uint64_t)

/* Sets each of `count` elements of `out` to an expression of `x`, the element of `in`. */
#define MAP(out_type, in_type, expression)                                                                             \
    for (size_t i = 0; i < count; i++) {                                                                               \
        in_type x = ((const in_type *)in)[i];                                                                          \
        ((out_type *)out)[i] = (out_type)(expression);                                                                 \
    }

/* GCC would move floating-point work into the arms of a `?:`, and then not vectorise it. */
static ALWAYS_INLINE uint32_t choose(bool condition, uint32_t yes, uint32_t no)
{
    return no ^ ((yes ^ no) & -(uint32_t)condition);
}

/* Small floats. Magnitudes are compared as signed integers, as x86 has no other vector comparison. */

static ALWAYS_INLINE float power_of_two(int exponent)
{
    return float_from_bits((uint32_t)(exponent + 127) << 23);
}

/* What to add to a normal number's exponent field, once it stands where a float's does. */
static ALWAYS_INLINE uint32_t rebias(small_float format)
{
    return (uint32_t)(128 - (1 << (format.exponent_bits - 1))) << 23;
}

static ALWAYS_INLINE float widen_small_float(holdall_dtype dtype, uint32_t bits)
{
    small_float format = small_floats[dtype];
    int32_t magnitude = (int32_t)(bits & (sign_bit(format) - 1)), special = (int32_t)first_special(format);
    uint32_t wide = ((uint32_t)magnitude << (23 - format.fraction_bits)) + rebias(format);
    float subnormal = (float)magnitude * power_of_two(least_exponent(format));
    wide = choose(magnitude < 1 << format.fraction_bits, float_bits(subnormal), wide);
    wide = choose(magnitude == special, FLOAT_INFINITY, wide);
    wide = choose(magnitude >= special + format.has_infinity, FLOAT_NAN, wide);
    return float_from_bits(wide | (bits << (31 - format.exponent_bits - format.fraction_bits) & FLOAT_SIGN));
}

/* Drops some low bits, and rounds ties to even. */
static ALWAYS_INLINE uint32_t round_off(uint32_t bits, int dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static ALWAYS_INLINE uint32_t narrow_to_small_float(holdall_dtype dtype, float value)
{
    small_float format = small_floats[dtype];
    uint32_t magnitude = float_bits(value) & ~FLOAT_SIGN;
    uint32_t bits = round_off(magnitude - rebias(format), 23 - format.fraction_bits);
    float rounder = power_of_two(least_exponent(format) + 23);
    uint32_t subnormal = float_bits(float_from_bits(magnitude) + rounder) - float_bits(rounder);
    bits = choose((int32_t)bits > (int32_t)first_special(format), first_special(format), bits);
    bits = choose((int32_t)magnitude < (int32_t)(rebias(format) + (1U << 23)), subnormal, bits);
    bits = choose(value != value, sign_bit(format) - 1, bits);
    return bits | (float_bits(value) & FLOAT_SIGN) >> (31 - format.exponent_bits - format.fraction_bits);
}

/* A bfloat16 is the upper half of a float, so only NaNs need care. */

static ALWAYS_INLINE uint32_t widen_bfloat16(uint16_t bits)
{
    bool is_nan = (int16_t)(bits & INT16_MAX) > (int16_t)(FLOAT_INFINITY >> 16);
    uint16_t usual_nan = (bits & FLOAT_SIGN >> 16) | FLOAT_NAN >> 16;
    return (uint32_t)(is_nan ? usual_nan : bits) << 16;
}

static ALWAYS_INLINE uint32_t narrow_to_bfloat16(float value)
{
    uint32_t bits = float_bits(value);
    return value != value ? bits >> 16 | INT16_MAX : round_off(bits, 16);
}

/* F16C. These two do whole vectors only, and return how many elements that was. */

#ifdef __x86_64__

#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,f16c")))

static inline WITH_AVX2 size_t widen_by_f16c(float *out, const uint16_t *in, size_t count)
{
    __m256 payload = _mm256_castsi256_ps(_mm256_set1_epi32((int)~(FLOAT_SIGN | FLOAT_NAN)));
    size_t done = 0;
    for (; done + 8 <= count; done += 8) {
        __m256 wide = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + done)));
        __m256 is_nan = _mm256_cmp_ps(wide, wide, _CMP_UNORD_Q);
        _mm256_storeu_ps(out + done, _mm256_andnot_ps(_mm256_and_ps(is_nan, payload), wide));
    }
    return done;
}

static inline WITH_AVX2 size_t narrow_by_f16c(uint16_t *out, const float *in, size_t count)
{
    __m256 all_ones = _mm256_castsi256_ps(_mm256_set1_epi32((int)~FLOAT_SIGN));
    size_t done = 0;
    for (; done + 8 <= count; done += 8) {
        __m256 wide = _mm256_loadu_ps(in + done);
        wide = _mm256_or_ps(wide, _mm256_and_ps(_mm256_cmp_ps(wide, wide, _CMP_UNORD_Q), all_ones));
        _mm_storeu_si128((void *)(out + done), _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
    }
    return done;
}

#else

#define widen_by_f16c(out, in, count) 0
#define narrow_by_f16c(out, in, count) 0

#endif

static ALWAYS_INLINE void widen_float16(float *restrict out, const uint16_t *restrict in, size_t count, bool has_f16c)
{
    for (size_t i = has_f16c ? widen_by_f16c(out, in, count) : 0; i < count; i++)
        out[i] = widen_small_float(HOLDALL_FLOAT16, in[i]);
}

static ALWAYS_INLINE void narrow_float16(uint16_t *restrict out, const float *restrict in, size_t count, bool has_f16c)
{
    for (size_t i = has_f16c ? narrow_by_f16c(out, in, count) : 0; i < count; i++)
        out[i] = (uint16_t)narrow_to_small_float(HOLDALL_FLOAT16, in[i]);
}

/* Checks */

static ALWAYS_INLINE bool floats_fit_e4m3(const float *in, size_t count)
{
    uint32_t misfits = 0;
    for (size_t i = 0; i < count; i++)
        misfits |= -(uint32_t)(fabsf(in[i]) > 464); /* halfway from 448 to what is NaN's pattern, and rounded down */
    return misfits == 0;
}

/* The range has a power of two of integers, so a number outside it sets a bit of `offsets` that none inside does. */
static ALWAYS_INLINE bool floats_are_integers(const float *in, size_t count, double least, double most)
{
    uint32_t lowest = float_bits(FLOAT_ROUNDER + (float)least), offsets = 0, fractions = 0;
    for (size_t i = 0; i < count; i++) {
        float rounded = in[i] + FLOAT_ROUNDER;
        offsets |= float_bits(rounded) - lowest;
        fractions |= float_bits(rounded - FLOAT_ROUNDER) ^ float_bits(in[i]);
    }
    return offsets <= (uint32_t)(most - least) && (fractions & ~FLOAT_SIGN) == 0;
}

static ALWAYS_INLINE bool doubles_are_integers(const double *in, size_t count, double least, double most)
{
    if (least < -DOUBLE_ROUNDER_REACH) least = -DOUBLE_ROUNDER_REACH;
    if (most >= DOUBLE_ROUNDER_REACH) most = DOUBLE_ROUNDER_REACH - 1;
    uint64_t lowest = double_bits(DOUBLE_ROUNDER + least), offsets = 0, fractions = 0;
    for (size_t i = 0; i < count; i++) {
        double rounded = in[i] + DOUBLE_ROUNDER;
        offsets |= double_bits(rounded) - lowest;
        fractions |= double_bits(rounded - DOUBLE_ROUNDER) ^ double_bits(in[i]);
    }
    return offsets <= (uint64_t)(most - least) && fractions << 1 == 0;
}

/* To and from the pivots */

/* False if one is beyond the rounder's reach. */
static ALWAYS_INLINE bool widen_int64(double *restrict out, const uint64_t *restrict in, size_t count, bool is_signed)
{
    uint64_t reach = (uint64_t)DOUBLE_ROUNDER_REACH, below = is_signed ? reach : 0, offsets = 0;
    for (size_t i = 0; i < count; i++) {
        offsets |= in[i] + below;
        out[i] = double_from_bits(in[i] + double_bits(DOUBLE_ROUNDER)) - DOUBLE_ROUNDER;
    }
    return offsets < below + reach;
}

/* False if that was not exact. */
static ALWAYS_INLINE bool widen(holdall_dtype dtype, void *restrict out, const void *restrict in, size_t count,
                                bool has_f16c)
{
    switch (dtype) {
    case HOLDALL_BOOL: MAP(float, uint8_t, (x + UINT8_MAX) >> 8) break;
    case HOLDALL_INT8: MAP(float, int8_t, x) break;
    case HOLDALL_UINT8: MAP(float, uint8_t, x) break;
    case HOLDALL_INT16: MAP(float, int16_t, x) break;
    case HOLDALL_UINT16: MAP(float, uint16_t, x) break;
    case HOLDALL_FLOAT8_E4M3: MAP(float, uint8_t, widen_small_float(HOLDALL_FLOAT8_E4M3, x)) break;
    case HOLDALL_FLOAT8_E5M2: MAP(float, uint8_t, widen_small_float(HOLDALL_FLOAT8_E5M2, x)) break;
    case HOLDALL_BFLOAT16: MAP(float, uint16_t, float_from_bits(widen_bfloat16(x))) break;
    case HOLDALL_FLOAT16: widen_float16(out, in, count, has_f16c); break;
    case HOLDALL_INT32: MAP(double, int32_t, x) break;
    case HOLDALL_UINT32: MAP(double, uint32_t, x) break;
    default: return widen_int64(out, in, count, dtype == HOLDALL_INT64);
    }
    return true;
}

static ALWAYS_INLINE void narrow(holdall_dtype dtype, void *restrict out, const void *restrict in, size_t count,
                                 bool has_f16c)
{
    switch (dtype) {
    case HOLDALL_BOOL:
    case HOLDALL_INT8:
    case HOLDALL_UINT8: MAP(uint8_t, float, float_bits(x + FLOAT_ROUNDER)) break;
    case HOLDALL_INT16:
    case HOLDALL_UINT16: MAP(uint16_t, float, float_bits(x + FLOAT_ROUNDER)) break;
    case HOLDALL_FLOAT8_E4M3: MAP(uint8_t, float, narrow_to_small_float(HOLDALL_FLOAT8_E4M3, x)) break;
    case HOLDALL_FLOAT8_E5M2: MAP(uint8_t, float, narrow_to_small_float(HOLDALL_FLOAT8_E5M2, x)) break;
    case HOLDALL_BFLOAT16: MAP(uint16_t, float, narrow_to_bfloat16(x)) break;
    case HOLDALL_FLOAT16: narrow_float16(out, in, count, has_f16c); break;
    case HOLDALL_INT32:
    case HOLDALL_UINT32: MAP(uint32_t, double, double_bits(x + DOUBLE_ROUNDER)) break;
    default: MAP(uint64_t, double, double_bits(x + DOUBLE_ROUNDER) - double_bits(DOUBLE_ROUNDER))
    }
}

/* Between the pivots */

static ALWAYS_INLINE void floats_to_doubles(void *restrict out, const void *restrict in, size_t count)
{
    MAP(double, float, x)
}

static ALWAYS_INLINE void doubles_to_floats(void *restrict out, const void *restrict in, size_t count)
{
    MAP(float, double, x)
}

/* Round to odd: what is lost leaves the last bit set. So rounding further gives what rounding once would, and a
 * fraction never looks like an integer. A NaN stays one. */
static ALWAYS_INLINE float round_to_odd(double value)
{
    float nearest = (float)value;
    uint64_t exact = double_bits(fabs(value)), rounded = double_bits(fabs((double)nearest));
    uint32_t went_up = (uint32_t)((exact - rounded) >> 63), went_down = (uint32_t)((rounded - exact) >> 63);
    return float_from_bits((float_bits(nearest) - went_up) | went_up | went_down);
}

static ALWAYS_INLINE void doubles_to_odd_floats(void *restrict out, const void *restrict in, size_t count)
{
    MAP(float, double, round_to_odd(x))
}
