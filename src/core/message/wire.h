/* The vocabulary of the graph bytes. grammar.h says how they go together. These numbers are kept for good. */
#pragma once

#include <stdint.h>

enum {
    WIRE_LONG_STRING = 32,      /* a string of this many bytes is an object, and is written once */
    WIRE_MAX_SHAPE_KEYS = 1024, /* a larger table is written with its keys */
    WIRE_MAX_UPVALUES = 255,
    WIRE_MAX_LABELS = 64,
    WIRE_TAG_LIMIT = 64, /* all tags are below it */
    WIRE_DEFAULT_MAX_DEPTH = 4000000,
    WIRE_MAX_STRING = 0x7fffff00 - 1, /* the longest that LuaJIT makes */
    WIRE_MAX_ITEMS = 1 << 27,         /* and its largest table */
    WIRE_MAX_PAIRS = 1 << 26
};

#define WIRE_MAX_GRAPH_SIZE UINT32_MAX

/* The type of a MessagePack extension whose 1, 2 or 4 bytes are an unsigned argument. */
typedef enum wire_tag {
    /* Marks stand alone. */
    WIRE_REFERENCE = 0,
    WIRE_CELL = 1,
    WIRE_TENSOR = 2,
    WIRE_STORAGE = 3,
    WIRE_TORCH_TENSOR = 4,
    WIRE_TORCH_STORAGE = 5,
    WIRE_ASSIGNED_GLOBAL = 6,
    WIRE_RECEIVERS_GLOBAL = 7,
    WIRE_NULL = 8,
    WIRE_CHANNEL = 9,

    /* A form is an array whose first item is one of the tags from here on. */
    WIRE_FIRST_FORM = 16,
    WIRE_TABLE = 16,
    WIRE_SHAPE = 17,
    WIRE_RECORD = 18,
    WIRE_METATABLE = 19,
    WIRE_FUNCTION = 20,
    WIRE_GLOBALS = 21,
    WIRE_COROUTINE = 22,
    WIRE_IDLE_COROUTINE = 23,
    WIRE_WRAPPED_COROUTINE = 24,
    WIRE_FRAME = 25,
    WIRE_PROTECTED_CALL = 26,

    /* Leaves: every item is a label, of type bin. */
    WIRE_PROTOTYPE = 32,
    WIRE_REGISTERED = 33,
    WIRE_MODULE = 34,
    WIRE_FFI_SCALAR = 35,
    WIRE_FFI_ARRAY = 36,
    WIRE_FFI_STRUCT = 37,
    WIRE_TORCH_CLASS = 38,
    WIRE_BLOCKER = 39,
    WIRE_EXPORT = 40,
    WIRE_MARKER = 41,
    WIRE_LOCAL = 42,
    WIRE_REGISTERED_PART = 43,
    WIRE_FFI_STRUCTS = 44,
    WIRE_RECORDS = 47,

    /* Built by hooks, from a class and a state. */
    WIRE_RESTORED = 48,
    WIRE_FILLED = 49,
    WIRE_TORCH_OBJECT = 50,
    WIRE_TORCH_DEFINITION = 51,
    WIRE_KNOWN_TABLE = 52,
    WIRE_GMATCH = 53
} wire_tag;

#define WIRE_IS_GRAPH_INTEGER(integer) ((integer) >= INT32_MIN && (integer) <= UINT32_MAX)
