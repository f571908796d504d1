/* The options of encoding and decoding, and how they are read from a Lua table. */
#ifndef HOLDALL_LUA_OPTIONS_H
#define HOLDALL_LUA_OPTIONS_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct encode_options {
    uint64_t max_bytes;
    bool carries_globals;
    bool compact;
    bool strip;
    bool copies_storages; /* whether max_bytes counts them */
    bool processes;
    /* Absolute or pseudo stack indices, 0 for none. */
    int replace;          /* a function */
    int receiver_globals; /* a set of the names of globals that never travel */
    int roots;            /* the name of the root in paths; or, where the root is a list, a list of its items' names */
} encode_options;

#define ENCODE_DEFAULTS ((encode_options){.max_bytes = UINT64_MAX, .carries_globals = true, .compact = true})

typedef enum tensor_library {
    TENSORS_AS_SENT,
    TENSORS_HOLDALL,
    TENSORS_TORCH
} tensor_library;

enum {
    DEFAULT_MAX_DEPTH = 4000000
};

typedef struct decode_options {
    uint64_t max_bytes;
    uint64_t max_depth;
    bool trusted;
    tensor_library tensors;
} decode_options;

#define DECODE_DEFAULTS ((decode_options){.max_bytes = UINT64_MAX, .max_depth = DEFAULT_MAX_DEPTH})

/* Each changes the fields that the table at `index` sets; nil or none sets nothing. An unknown or wrong option raises
 * an argument error. `also` names one more option to let pass, or is null. Reading `replace` pushes it. */
void encode_options_read(lua_State *L, int index, const char *also, encode_options *options);
void decode_options_read(lua_State *L, int index, const char *also, decode_options *options);

#endif
