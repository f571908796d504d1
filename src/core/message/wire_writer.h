/* Writes MessagePack through a plain cursor: msgpack-c's packer, inlined, as pack_nil(&cursor), pack_array(&cursor, n)
 * and so on. Nothing here checks for room or for a length of 2^32 or more: the caller does both first. */
#pragma once

#include <msgpack/pack_define.h>
#include <msgpack/timestamp.h>

#include "core/compiler.h"
#include "core/message/wire.h"

/* Room for any number, mark or header, that of a form included. */
enum {
    WIRE_MAX_HEADER = 11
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

static ALWAYS_INLINE void wire_write_mark(uint8_t **cursor, wire_tag tag, uint32_t argument)
{
    uint32_t big_endian = __builtin_bswap32(argument);
    const uint8_t *bytes = (const uint8_t *)&big_endian;
    if (argument <= UINT8_MAX) {
        pack_ext(cursor, 1, (int8_t)tag);
        pack_bytes(cursor, bytes + 3, 1);
    } else if (argument <= UINT16_MAX) {
        pack_ext(cursor, 2, (int8_t)tag);
        pack_bytes(cursor, bytes + 2, 2);
    } else {
        pack_ext(cursor, 4, (int8_t)tag);
        pack_bytes(cursor, bytes, 4);
    }
}

/* Opens a form; `count` items must follow. */
static ALWAYS_INLINE void wire_write_form(uint8_t **cursor, wire_tag tag, uint32_t argument, size_t count)
{
    pack_array(cursor, count + 1);
    wire_write_mark(cursor, tag, argument);
}

static ALWAYS_INLINE uint64_t wire_bits_of(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* What pack_uint32 writes, without a branch: the sizes of a program's integers are hard to predict. */
static ALWAYS_INLINE void wire_write_unsigned(uint8_t **cursor, uint32_t integer)
{
    static const uint8_t types[] = {0, 0, 0xcc, 0xcd, 0, 0xce}; /* by size */
    static const uint8_t sizes[32] = {1, 1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3,
                                      5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5}; /* by the highest bit */
    unsigned size = sizes[31 ^ __builtin_clz(integer | 1)];
    uint64_t bytes = __builtin_bswap64((uint64_t)integer << (64 - 8 * size)) | types[size];
    memcpy(*cursor, &bytes, sizeof bytes);
    *cursor += size;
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
                wire_write_unsigned(cursor, (uint32_t)integer);
                return;
            }
        } else if (number < 0 && number >= INT32_MIN && (double)(int32_t)number == number) {
            pack_int32(cursor, (int32_t)number);
            return;
        }
        if ((double)(float)number == number) {
            pack_float(cursor, (float)number);
            return;
        }
    }
    pack_double(cursor, number);
}
