/* Builds the Lua value that a message describes. Each function pushes that value, or raises and holds nothing. */
#pragma once

#include "core/message/message.h"
#include "core/message/wire.h"
#include "lua/options.h"
#include "lua/state/codec_state.h"

typedef enum tensor_library {
    TENSORS_AS_SENT,
    TENSORS_HOLDALL,
    TENSORS_TORCH
} tensor_library;

typedef struct decode_options {
    uint64_t max_bytes;
    uint64_t max_depth;
    bool trusted;
    bool is_job; /* its globals are for the worker's own _G */
    tensor_library tensors;
} decode_options;

#define DECODE_DEFAULTS ((decode_options){.max_bytes = UINT64_MAX, .max_depth = WIRE_DEFAULT_MAX_DEPTH})

/* An option_reader. */
bool decode_option_read(const option *given, void *target);

/* From a self-contained string, whose bytes stay where they are during the call. */
void decode_string(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size, const decode_options *options);

/* From a message, which the decoder retains while it runs. Only `options` says whether it is trusted. */
void decode_message(lua_State *L, codec_state *state, holdall_message *message, const decode_options *options);

/* On the tuned path these two push a flat value, as the functions above do by default. They leave all else to those,
 * errors included, and return false. The second has then not run the collector. */
bool flat_decode_string(lua_State *L, codec_state *state, const uint8_t *bytes, size_t size);
bool flat_decode_message(lua_State *L, codec_state *state, const holdall_message *message);
