/* Writes the values that have no identity: nil, booleans, numbers and short strings. */
#pragma once

#include "core/message/wire_writer.h"
#include "lua/vm/heap.h"

enum {
    SCALAR_ROOM = WIRE_LONG_STRING /* the most bytes that one takes */
};

/* Needs SCALAR_ROOM. Returns false, and writes nothing, for an object, a note or nil. */
static ALWAYS_INLINE bool scalar_write_present(const heap *values, uint8_t **cursor, word value)
{
    if (word_is_double(value)) {
        wire_write_number(cursor, word_to_double(value));
    } else if (word_is(value, KIND_STRING)) {
        heap_string string = heap_string_of(values, value);
        if (string.length >= WIRE_LONG_STRING) return false;
        pack_str(cursor, string.length);
        if (LIKELY(values->tuned))
            vm_copy_short_string(*cursor, string.bytes, string.length);
        else
            memcpy(*cursor, string.bytes, string.length);
        *cursor += string.length;
    } else if (value == WORD_TRUE || value == WORD_FALSE) {
        pack_false(cursor);
        (*cursor)[-1] += value == WORD_TRUE; /* without a branch, which data would defeat */
    } else if (word_is(value, KIND_INTEGER)) {
        wire_write_integer(cursor, (int32_t)value);
    } else {
        return false;
    }
    return true;
}

/* The same, but it writes nil. */
static ALWAYS_INLINE bool scalar_write(const heap *values, uint8_t **cursor, word value)
{
    if (scalar_write_present(values, cursor, value)) return true;
    if (value == WORD_NIL) pack_nil(cursor);
    return value == WORD_NIL;
}
