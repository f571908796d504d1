/* Writes the values that have no identity: nil, booleans, numbers and short strings. */
#ifndef HOLDALL_LUA_SCALAR_WRITER_H
#define HOLDALL_LUA_SCALAR_WRITER_H

#include "core/message/wire_writer.h"
#include "lua/codec/heap.h"

enum {
    SCALAR_ROOM = WIRE_LONG_STRING /* the most bytes that one takes */
};

/* Fixed sizes that overlap, as a call to memcpy would cost more than the copy. */
static ALWAYS_INLINE void scalar_copy(uint8_t *to, const char *from, size_t size)
{
    if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 4) {
        size_t step = size >= 8 ? 4 : 0;
        memcpy(to, from, 4);
        memcpy(to + step, from + step, 4);
        memcpy(to + size - 4 - step, from + size - 4 - step, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size > 0) {
        to[0] = (uint8_t)from[0];
        to[size / 2] = (uint8_t)from[size / 2];
        to[size - 1] = (uint8_t)from[size - 1];
    }
}

/* Needs SCALAR_ROOM. Returns false, and writes nothing, for an object or a note. */
static ALWAYS_INLINE bool scalar_write(const heap *values, uint8_t **cursor, word value)
{
    if (word_is_double(value)) {
        wire_write_number(cursor, word_to_double(value));
    } else if (word_is(value, KIND_STRING)) {
        heap_string string = heap_string_of(values, value);
        if (string.length >= WIRE_LONG_STRING) return false;
        pack_str(cursor, string.length);
        scalar_copy(*cursor, string.bytes, string.length);
        *cursor += string.length;
    } else if (value == WORD_TRUE || value == WORD_FALSE) {
        value == WORD_TRUE ? pack_true(cursor) : pack_false(cursor);
    } else if (value == WORD_NIL) {
        pack_nil(cursor);
    } else if (word_is(value, KIND_INTEGER)) {
        pack_int32(cursor, (int32_t)value);
    } else {
        return false;
    }
    return true;
}

#endif
