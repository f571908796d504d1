/* Turns a Lua value into a message. These functions raise Lua errors, and hold nothing when they do. */
#pragma once

#include "core/message/message.h"
#include "lua/options.h"
#include "lua/state/codec_state.h"

typedef struct encode_options {
    uint64_t max_bytes;
    bool carries_globals;
    bool compact;
    bool strip;
    bool copies_storages; /* whether max_bytes counts them */
    bool processes;
    bool names_globals; /* code = "receiver" */
    bool replaces, omits;
    bool narrows;   /* of an environment, only the variables that a function names travel */
    bool is_pooled; /* classes keep their identity */
    bool is_job;    /* the list gets one more item, for what the worker must know of the globals */
    /* Absolute or pseudo stack indices, 0 for none. */
    int settings; /* a holdall.Settings, for the policy */
    int roots;    /* the name of the root in paths; or, where the root is a list, a list of its items' names */
} encode_options;

#define ENCODE_DEFAULTS ((encode_options){.max_bytes = UINT64_MAX, .carries_globals = true, .compact = true})

/* An option_reader. It may leave the table of settings on the stack. */
bool encode_option_read(const option *given, void *target);

/* Pushes the value at `index` as a self-contained string. */
void encode_to_string(lua_State *L, int index, const encode_options *options);

/* Makes a message of the value at `index`. The caller releases it. The stack is left as it was. */
holdall_message *encode_to_message(lua_State *L, int index, const encode_options *options);

/* The same for a list of the `count` values from `first` on, nils included. */
holdall_message *encode_list_to_message(lua_State *L, codec_state *state, int first, int count,
                                        const encode_options *options);

/* Pushes a message object for an audit: nothing is refused, and each unsendable value is a blocker in the graph.
 * Then pushes a table from object number to the live object, for functions and for all that is not a plain table,
 * string or tensor of ours. */
void encode_for_audit(lua_State *L, int index, const encode_options *options);

/* Most messages are a scalar, or a few small tables of scalars. On the tuned path these write such a value, at a
 * positive index, or a list of scalars, as the functions above do by default. They leave all else to those, and return
 * false or null. */
bool flat_encode_to_string(lua_State *L, codec_state *state, int index);
holdall_message *flat_encode_to_message(lua_State *L, codec_state *state, int index);
holdall_message *flat_encode_list_to_message(lua_State *L, const codec_state *state, int first, int count,
                                             uint64_t max_bytes);
