/* Writes MessagePack through a plain cursor: msgpack-c's packer, inlined, as pack_nil(&cursor), pack_array(&cursor, n)
 * and so on. Nothing here checks for room or for a length of 2^32 or more: the caller does both first. */
#pragma once

#include <msgpack/pack_define.h>
#include <msgpack/timestamp.h>

#include "core/compiler.h"
#include "core/message/wire.h"

/* Room for any number, mark or header, that of a form included. */
enum {
    WIRE_MAX_HEADER = 13
};

static ALWAYS_INLINE int pack_bytes(uint8_t **cursor, const void *bytes, size_t size)
{
    memcpy(*cursor, bytes, size);
    *cursor += size;
    return 0;
}

#define msgpack_pack_inline_func(name) static ALWAYS_INLINE int pack##name
#define msgpack_pack_user uint8_t **
#define msgpack_pack_append_buffer(cursor, bytes, size) return pack_bytes(cursor, bytes, size)
#define msgpack_pack_ext pack_ext /* the template calls it by its usual name */
#include <msgpack/pack_template.h>
#undef msgpack_pack_ext

/* Writes one or two bytes of type, then a big-endian number of `width` bytes, in one store that may be wider. */
static ALWAYS_INLINE void wire_write_typed(uint8_t **cursor, uint32_t type, unsigned type_size, uint32_t number,
                                           unsigned width)
{
    uint32_t reversed = width == 1   ? (uint8_t)number
                        : width == 2 ? __builtin_bswap16(number)
                                     : __builtin_bswap32(number);
    uint64_t bytes = type | (uint64_t)reversed << 8 * type_size;
    memcpy(*cursor, &bytes, sizeof bytes);
    *cursor += type_size + width;
}

static ALWAYS_INLINE void wire_write_mark(uint8_t **cursor, wire_tag tag, uint32_t argument)
{
    if (LIKELY(argument <= UINT8_MAX))
        wire_write_typed(cursor, 0xd4 | tag << 8, 2, argument, 1);
    else if (argument <= UINT16_MAX)
        wire_write_typed(cursor, 0xd5 | tag << 8, 2, argument, 2);
    else
        wire_write_typed(cursor, 0xd6 | tag << 8, 2, argument, 4);
}

static ALWAYS_INLINE void wire_write_array(uint8_t **cursor, size_t count)
{
    if (LIKELY(count < 16))
        *(*cursor)++ = (uint8_t)(0x90 | count);
    else if (count <= UINT16_MAX)
        wire_write_typed(cursor, 0xdc, 1, (uint32_t)count, 2);
    else
        wire_write_typed(cursor, 0xdd, 1, (uint32_t)count, 4);
}

/* Opens a form; `count` items must follow. */
static ALWAYS_INLINE void wire_write_form(uint8_t **cursor, wire_tag tag, uint32_t argument, size_t count)
{
    wire_write_array(cursor, count + 1);
    wire_write_mark(cursor, tag, argument);
}

static ALWAYS_INLINE uint64_t wire_bits_of(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* What pack_uint32 writes, without a branch: the sizes of a program's integers are hard to predict. `bits` are those
 * of the same number as a double, whose exponent tells the size. */
static ALWAYS_INLINE void wire_write_unsigned(uint8_t **cursor, uint64_t integer, uint64_t bits)
{
    /* clang-format off */
#define FORM(type, size) {UINT64_C(1) << (64 - 8 * (size)), (type), (size)}
#define SEVEN(form) form, form, form, form, form, form, form
    static const struct {
        uint64_t scale;
        uint32_t type, size;
    } forms[32] = { /* by the highest bit */
        SEVEN(FORM(0, 1)), FORM(0xcc, 2),
        SEVEN(FORM(0xcd, 3)), FORM(0xcd, 3),
        SEVEN(FORM(0xce, 5)), FORM(0xce, 5),
        SEVEN(FORM(0xce, 5)), FORM(0xce, 5),
    };
#undef SEVEN
#undef FORM
    /* clang-format on */
    size_t highest_bit = ((bits >> 52) + 1) % 32; /* 1 for zero, which serves as well */
    uint64_t bytes = __builtin_bswap64(integer * forms[highest_bit].scale) | forms[highest_bit].type;
    memcpy(*cursor, &bytes, sizeof bytes);
    *cursor += forms[highest_bit].size;
}

static ALWAYS_INLINE void wire_write_integer(uint8_t **cursor, int32_t integer)
{
    if (integer >= 0)
        wire_write_unsigned(cursor, (uint32_t)integer, wire_bits_of(integer));
    else if (integer >= -32)
        *(*cursor)++ = (uint8_t)integer;
    else if (integer >= INT8_MIN)
        wire_write_typed(cursor, 0xd0, 1, (uint32_t)integer, 1);
    else if (integer >= INT16_MIN)
        wire_write_typed(cursor, 0xd1, 1, (uint32_t)integer, 2);
    else
        wire_write_typed(cursor, 0xd2, 1, (uint32_t)integer, 4);
}

/* The first of these that holds the number exactly: an integer of 32 bits, which -0 is not; a float; a double. */
static ALWAYS_INLINE void wire_write_number(uint8_t **cursor, double number)
{
    uint64_t bits = wire_bits_of(number);
    /* The first two leave the low 21 bits of a double clear, so one test passes most other numbers by. */
    if ((bits & ((1 << 21) - 1)) == 0) {
        if (LIKELY(bits <= wire_bits_of(UINT32_MAX))) {
            int64_t integer = (int64_t)number;
            if (LIKELY(wire_bits_of((double)integer) == bits)) {
                wire_write_unsigned(cursor, (uint64_t)integer, bits);
                return;
            }
        } else if (number < 0 && number >= INT32_MIN && (double)(int32_t)number == number) {
            wire_write_integer(cursor, (int32_t)number);
            return;
        }
        if ((double)(float)number == number) {
            pack_float(cursor, (float)number);
            return;
        }
    }
    pack_double(cursor, number);
}
