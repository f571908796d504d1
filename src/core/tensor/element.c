#include "core/tensor/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/tensor/small_float.h"

static double widen(small_float format, unsigned bits)
{
    unsigned magnitude = bits & (sign_bit(format) - 1), field = magnitude >> format.fraction_bits;
    unsigned doublings = field ? field - 1 : 0;
    double value = ldexp(magnitude - (doublings << format.fraction_bits), least_exponent(format) + (int)doublings);
    if (magnitude >= first_special(format))
        value = format.has_infinity && magnitude == first_special(format) ? INFINITY : NAN;
    return bits & sign_bit(format) ? -value : value;
}

/* A significand that rounds up to the next power of two carries into the exponent field by itself. */
static unsigned round_magnitude(small_float format, double magnitude)
{
    if (isinf(magnitude)) return first_special(format);
    int doublings = magnitude == 0 ? 0 : ilogb(magnitude) - format.fraction_bits - least_exponent(format);
    if (doublings < 0) doublings = 0;
    unsigned significand = (unsigned)rint(ldexp(magnitude, -least_exponent(format) - doublings));
    unsigned bits = ((unsigned)doublings << format.fraction_bits) + significand;
    return bits < first_special(format) ? bits : first_special(format);
}

static bool store_small_float(holdall_dtype dtype, void *address, double value)
{
    small_float format = small_floats[dtype];
    unsigned bits = isnan(value) ? sign_bit(format) - 1 : round_magnitude(format, fabs(value));
    if (!format.has_infinity && !isnan(value) && bits == first_special(format)) return false;
    if (signbit(value)) bits |= sign_bit(format);
    memcpy(address, &bits, holdall_dtype_size(dtype));
    return true;
}

#define LOAD(type, address) (*(type *)memcpy(&(type){0}, address, sizeof(type)))
#define STORE(type, address, value) memcpy(address, &(type){(type)(value)}, sizeof(type))

element element_load(holdall_dtype dtype, const void *address)
{
    const uint8_t *at = address;
    switch (dtype) {
    case HOLDALL_BOOL: return (element){ELEMENT_BOOL, .natural = *at != 0};
    case HOLDALL_INT8: return (element){ELEMENT_SIGNED, .integer = (int64_t)LOAD(int8_t, at)};
    case HOLDALL_INT16: return (element){ELEMENT_SIGNED, .integer = LOAD(int16_t, at)};
    case HOLDALL_INT32: return (element){ELEMENT_SIGNED, .integer = LOAD(int32_t, at)};
    case HOLDALL_INT64: return (element){ELEMENT_SIGNED, .integer = LOAD(int64_t, at)};
    case HOLDALL_UINT8: return (element){ELEMENT_UNSIGNED, .natural = *at};
    case HOLDALL_UINT16: return (element){ELEMENT_UNSIGNED, .natural = LOAD(uint16_t, at)};
    case HOLDALL_UINT32: return (element){ELEMENT_UNSIGNED, .natural = LOAD(uint32_t, at)};
    case HOLDALL_UINT64: return (element){ELEMENT_UNSIGNED, .natural = LOAD(uint64_t, at)};
    case HOLDALL_FLOAT8_E4M3:
    case HOLDALL_FLOAT8_E5M2: return (element){ELEMENT_REAL, .real = widen(small_floats[dtype], *at)};
    case HOLDALL_FLOAT16:
    case HOLDALL_BFLOAT16: return (element){ELEMENT_REAL, .real = widen(small_floats[dtype], LOAD(uint16_t, at))};
    case HOLDALL_FLOAT32: return (element){ELEMENT_REAL, .real = LOAD(float, at)};
    case HOLDALL_FLOAT64: return (element){ELEMENT_REAL, .real = LOAD(double, at)};
    case HOLDALL_COMPLEX64:
        return (element){ELEMENT_COMPLEX, .real = LOAD(float, at), .imaginary = LOAD(float, at + sizeof(float))};
    default:
        return (element){ELEMENT_COMPLEX, .real = LOAD(double, at), .imaginary = LOAD(double, at + sizeof(double))};
    }
}

static bool is_integral(const element *value)
{
    return value->kind < ELEMENT_REAL;
}

static bool is_negative_integer(const element *value)
{
    return value->kind == ELEMENT_SIGNED && value->integer < 0;
}

static double nearest_double(const element *value)
{
    if (!is_integral(value)) return value->real;
    return is_negative_integer(value) ? (double)value->integer : (double)value->natural;
}

/* For rounding to a narrower float. What a double cannot hold of an integer is kept as one sticky bit, as rounding
 * twice could land on the wrong side of a tie. */
static double sticky_double(const element *value)
{
    if (!is_integral(value)) return value->real;
    const uint64_t lost = (1 << 11) - 1;
    uint64_t magnitude = is_negative_integer(value) ? -value->natural : value->natural;
    if (magnitude >> 53 && magnitude & lost) magnitude = (magnitude & ~lost) | (lost + 1);
    return is_negative_integer(value) ? -(double)magnitude : (double)magnitude;
}

static bool store_integer(void *address, size_t size, const element *value, int64_t least, uint64_t most)
{
    element whole = *value;
    if (!is_integral(value)) {
        double real = value->real;
        if (!(real >= -0x1p63 && real < 0x1p64)) return false;
        whole = real < 0 ? (element){ELEMENT_SIGNED, .integer = (int64_t)real}
                         : (element){ELEMENT_UNSIGNED, .natural = (uint64_t)real};
        if (nearest_double(&whole) != real) return false;
    }
    if (is_negative_integer(&whole) ? whole.integer < least : whole.natural > most) return false;
    memcpy(address, &whole.natural, size);
    return true;
}

bool element_store(holdall_dtype dtype, void *address, const element *value)
{
    uint8_t *at = address;
    if (value->imaginary != 0 && dtype != HOLDALL_COMPLEX64 && dtype != HOLDALL_COMPLEX128) return false;
    switch (dtype) {
    case HOLDALL_BOOL: return store_integer(at, 1, value, 0, 1);
    case HOLDALL_INT8: return store_integer(at, 1, value, INT8_MIN, INT8_MAX);
    case HOLDALL_INT16: return store_integer(at, 2, value, INT16_MIN, INT16_MAX);
    case HOLDALL_INT32: return store_integer(at, 4, value, INT32_MIN, INT32_MAX);
    case HOLDALL_INT64: return store_integer(at, 8, value, INT64_MIN, INT64_MAX);
    case HOLDALL_UINT8: return store_integer(at, 1, value, 0, UINT8_MAX);
    case HOLDALL_UINT16: return store_integer(at, 2, value, 0, UINT16_MAX);
    case HOLDALL_UINT32: return store_integer(at, 4, value, 0, UINT32_MAX);
    case HOLDALL_UINT64: return store_integer(at, 8, value, 0, UINT64_MAX);
    case HOLDALL_FLOAT32: STORE(float, at, sticky_double(value)); return true;
    case HOLDALL_FLOAT64: STORE(double, at, nearest_double(value)); return true;
    case HOLDALL_COMPLEX64:
        STORE(float, at, sticky_double(value));
        STORE(float, at + sizeof(float), value->imaginary);
        return true;
    case HOLDALL_COMPLEX128:
        STORE(double, at, nearest_double(value));
        STORE(double, at + sizeof(double), value->imaginary);
        return true;
    default: return store_small_float(dtype, at, sticky_double(value));
    }
}

holdall_status element_refusal(holdall_dtype dtype, const element *value, holdall_error *error)
{
    char text[64];
    if (value->kind == ELEMENT_COMPLEX)
        (void)snprintf(text, sizeof text, "%.14g%+.14gi", value->real, value->imaginary);
    else if (value->kind == ELEMENT_REAL)
        (void)snprintf(text, sizeof text, "%.16g", value->real);
    else if (value->kind == ELEMENT_SIGNED)
        (void)snprintf(text, sizeof text, "%" PRId64, value->integer);
    else
        (void)snprintf(text, sizeof text, "%" PRIu64, value->natural);
    return error_set(error, HOLDALL_INVALID, "%s cannot hold %s", holdall_dtype_name(dtype), text);
}
