/* Reads MessagePack tokens from bytes that nobody vouches for. It never reads past the end, and never returns a count
 * that the bytes cannot hold beside what the open containers have already claimed. */
#pragma once

#include "core/big_endian.h"
#include "core/message/wire.h"

/* Every value still owed has one byte set aside for it, so `spare` is what is left for all their other bytes. */
typedef struct wire_reader {
    const uint8_t *at;
    size_t spare;
} wire_reader;

typedef enum wire_kind {
    WIRE_INVALID, /* cut short, or a type that the format does not use */
    WIRE_NIL,
    WIRE_FALSE,
    WIRE_TRUE,
    WIRE_INTEGER, /* `integer` */
    WIRE_DOUBLE,  /* `number`, which may be any NaN */
    WIRE_STRING,  /* `bytes`, `count` */
    WIRE_BINARY,  /* `bytes`, `count` */
    WIRE_ARRAY,   /* `count` items follow */
    WIRE_MAP,     /* `count` pairs follow */
    WIRE_MARK,    /* `tag`, `argument` */
    WIRE_FORM     /* `tag`, `argument`; `count` items follow */
} wire_kind;

typedef struct wire_token {
    uint32_t count;
    uint32_t argument;
    wire_tag tag;
    int64_t integer;
    double number;
    const uint8_t *bytes;
} wire_token;

/* Starts on `values` values in a row, of which there must be no more than `size`. The caller reads exactly those and
 * the items that they announce; `spare` is then the number of bytes left over. */
static inline wire_reader wire_reader_start(const uint8_t *bytes, size_t size, size_t values)
{
    return (wire_reader){bytes, size - values};
}

static ALWAYS_INLINE int wire_claim(wire_reader *reader, uint64_t size)
{
    if (UNLIKELY(size > reader->spare)) return 0;
    reader->spare -= size;
    return 1;
}

/* Reads a big-endian number of 1, 2, 4 or 8 bytes. */
static ALWAYS_INLINE int wire_take(wire_reader *reader, unsigned width, uint64_t *number)
{
    if (!wire_claim(reader, width)) return 0;
    *number = big_endian_load(reader->at, width);
    reader->at += width;
    return 1;
}

static ALWAYS_INLINE wire_kind wire_read_body(wire_reader *reader, wire_token *token, wire_kind kind, uint64_t size)
{
    if (!wire_claim(reader, size)) return WIRE_INVALID;
    token->bytes = reader->at;
    token->count = (uint32_t)size;
    reader->at += size;
    return kind;
}

static ALWAYS_INLINE wire_kind wire_read_sized(wire_reader *reader, wire_token *token, wire_kind kind, unsigned width)
{
    uint64_t size;
    return wire_take(reader, width, &size) ? wire_read_body(reader, token, kind, size) : WIRE_INVALID;
}

static ALWAYS_INLINE wire_kind wire_read_unsigned(wire_reader *reader, wire_token *token, unsigned width)
{
    uint64_t bits;
    if (!wire_take(reader, width, &bits) || bits > INT64_MAX) return WIRE_INVALID;
    token->integer = (int64_t)bits;
    return WIRE_INTEGER;
}

static ALWAYS_INLINE wire_kind wire_read_signed(wire_reader *reader, wire_token *token, unsigned width)
{
    uint64_t bits, sign = UINT64_C(1) << (8 * width - 1);
    if (!wire_take(reader, width, &bits)) return WIRE_INVALID;
    token->integer = (int64_t)((bits ^ sign) - sign);
    return WIRE_INTEGER;
}

static ALWAYS_INLINE wire_kind wire_read_float(wire_reader *reader, wire_token *token)
{
    uint64_t bits;
    if (!wire_take(reader, sizeof(float), &bits)) return WIRE_INVALID;
    float number;
    memcpy(&number, &bits, sizeof number);
    token->number = number;
    return WIRE_DOUBLE;
}

static ALWAYS_INLINE wire_kind wire_read_double(wire_reader *reader, wire_token *token)
{
    uint64_t bits;
    if (!wire_take(reader, sizeof(double), &bits)) return WIRE_INVALID;
    memcpy(&token->number, &bits, sizeof bits);
    return WIRE_DOUBLE;
}

static ALWAYS_INLINE wire_kind wire_read_mark(wire_reader *reader, wire_token *token, unsigned width)
{
    uint64_t tag, argument;
    if (!wire_take(reader, 1, &tag) || !wire_take(reader, width, &argument)) return WIRE_INVALID;
    token->tag = (wire_tag)tag;
    token->argument = (uint32_t)argument;
    return WIRE_MARK;
}

static ALWAYS_INLINE wire_kind wire_read_array(wire_reader *reader, wire_token *token, uint64_t count)
{
    if (!wire_claim(reader, count)) return WIRE_INVALID;
    token->count = (uint32_t)count;
    if (count == 0 || reader->at[0] < 0xd4 || reader->at[0] > 0xd6) return WIRE_ARRAY;
    if (reader->spare == 0) return WIRE_INVALID;
    if (reader->at[1] < WIRE_FIRST_FORM) return WIRE_ARRAY;
    token->count--;
    uint8_t type = *reader->at++;
    wire_kind head = type == 0xd4   ? wire_read_mark(reader, token, 1)
                     : type == 0xd5 ? wire_read_mark(reader, token, 2)
                                    : wire_read_mark(reader, token, 4);
    return head == WIRE_MARK ? WIRE_FORM : WIRE_INVALID;
}

static ALWAYS_INLINE wire_kind wire_read_map(wire_reader *reader, wire_token *token, uint64_t count)
{
    token->count = (uint32_t)count;
    return wire_claim(reader, 2 * count) ? WIRE_MAP : WIRE_INVALID;
}

/* Reads the next of the values that are owed. After WIRE_INVALID the reader must not be used again. */
static ALWAYS_INLINE wire_kind wire_read(wire_reader *reader, wire_token *token)
{
    uint8_t type = *reader->at++;
    uint64_t bits;
    if (type == 0xcb) return wire_read_double(reader, token); /* first, as doubles come in long runs */
    if (type < 0x80 || type >= 0xe0) {
        token->integer = type < 0x80 ? type : type - 256;
        return WIRE_INTEGER;
    }
    if (type < 0x90) return wire_read_map(reader, token, type & 0x0f);
    if (type < 0xa0) return wire_read_array(reader, token, type & 0x0f);
    if (type < 0xc0) return wire_read_body(reader, token, WIRE_STRING, type & 0x1f);
    switch (type) {
    case 0xc0: return WIRE_NIL;
    case 0xc2: return WIRE_FALSE;
    case 0xc3: return WIRE_TRUE;
    case 0xc4: return wire_read_sized(reader, token, WIRE_BINARY, 1);
    case 0xc5: return wire_read_sized(reader, token, WIRE_BINARY, 2);
    case 0xc6: return wire_read_sized(reader, token, WIRE_BINARY, 4);
    case 0xca: return wire_read_float(reader, token);
    case 0xcc: return wire_read_unsigned(reader, token, 1);
    case 0xcd: return wire_read_unsigned(reader, token, 2);
    case 0xce: return wire_read_unsigned(reader, token, 4);
    case 0xcf: return wire_read_unsigned(reader, token, 8);
    case 0xd0: return wire_read_signed(reader, token, 1);
    case 0xd1: return wire_read_signed(reader, token, 2);
    case 0xd2: return wire_read_signed(reader, token, 4);
    case 0xd3: return wire_read_signed(reader, token, 8);
    case 0xd4: return wire_read_mark(reader, token, 1);
    case 0xd5: return wire_read_mark(reader, token, 2);
    case 0xd6: return wire_read_mark(reader, token, 4);
    case 0xd9: return wire_read_sized(reader, token, WIRE_STRING, 1);
    case 0xda: return wire_read_sized(reader, token, WIRE_STRING, 2);
    case 0xdb: return wire_read_sized(reader, token, WIRE_STRING, 4);
    case 0xdc: return wire_take(reader, 2, &bits) ? wire_read_array(reader, token, bits) : WIRE_INVALID;
    case 0xdd: return wire_take(reader, 4, &bits) ? wire_read_array(reader, token, bits) : WIRE_INVALID;
    case 0xde: return wire_take(reader, 2, &bits) ? wire_read_map(reader, token, bits) : WIRE_INVALID;
    case 0xdf: return wire_take(reader, 4, &bits) ? wire_read_map(reader, token, bits) : WIRE_INVALID;
    default: return WIRE_INVALID;
    }
}
