/* A Lua value in 64 bits: a double, or a NaN that holds a kind and a payload. Two words are equal exactly if they are
 * the same object. It is LuaJIT's TValue, so the tuned path converts nothing. A word keeps nothing alive. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t word;

typedef struct word_pair {
    word value;
    word key;
} word_pair;

/* The complements of LJ_TNIL to LJ_TNUMX, in their order. */
typedef enum word_kind {
    KIND_NIL,
    KIND_FALSE,
    KIND_TRUE,
    KIND_LIGHT_USERDATA,
    KIND_STRING,
    KIND_NOTE, /* LJ_TUPVAL, which no value has: the codec uses it for notes to itself */
    KIND_THREAD,
    KIND_PROTOTYPE,
    KIND_FUNCTION,
    KIND_CELL, /* LJ_TTRACE, likewise: the codec uses it for the identity of an upvalue */
    KIND_CDATA,
    KIND_TABLE,
    KIND_USERDATA,
    KIND_INTEGER, /* LJ_TISNUM: only where the VM has integers beside doubles */
    KIND_DOUBLE
} word_kind;

#define WORD_PAYLOAD ((UINT64_C(1) << 47) - 1)
#define WORD(kind, payload) (~(uint64_t)(kind) << 47 | (payload))
#define WORD_NIL WORD(KIND_NIL, WORD_PAYLOAD)
#define WORD_FALSE WORD(KIND_FALSE, WORD_PAYLOAD)
#define WORD_TRUE WORD(KIND_TRUE, WORD_PAYLOAD)
#define WORD_NAN UINT64_C(0xfff8000000000000)

static inline bool word_is_double(word value)
{
    return value < WORD(KIND_INTEGER, 0);
}

static inline bool word_is(word value, word_kind kind)
{
    return value >> 47 == WORD(kind, 0) >> 47;
}

static inline word_kind word_kind_of(word value)
{
    return word_is_double(value) ? KIND_DOUBLE : (word_kind)(~value >> 47);
}

/* Whether the value has an identity: it is no number, boolean, nil or note. */
static inline bool word_is_object(word value)
{
    word_kind kind = word_kind_of(value);
    return kind >= KIND_LIGHT_USERDATA && kind <= KIND_USERDATA && kind != KIND_NOTE;
}

static inline double word_to_double(word value)
{
    double number;
    memcpy(&number, &value, sizeof number);
    return number;
}

/* For a number that is known to be a small integer. */
static inline int word_to_int(word value)
{
    return word_is_double(value) ? (int)word_to_double(value) : (int32_t)value;
}

static inline word word_from_integer(int64_t integer)
{
    double number = (double)integer;
    word value;
    memcpy(&value, &number, sizeof value);
    return value;
}

/* As the VM would hold it, if that has integers beside doubles. */
static inline word word_from_decoded(int64_t integer, bool has_integers)
{
    if (__builtin_expect(has_integers, 0) && integer == (int32_t)integer) return WORD(KIND_INTEGER, (uint32_t)integer);
    return word_from_integer(integer);
}

/* Every NaN becomes the VM's own, as the bits of another could pass for a pointer. */
static inline word word_from_double(double number)
{
    word value;
    memcpy(&value, &number, sizeof value);
    return number == number ? value : WORD_NAN;
}
