/* encode, decode and share as Lua functions, and what holdall.codec.policy needs of the codec. */
#include <lauxlib.h>

#include "core/checksum.h"
#include "core/message/channel.h"
#include "core/message/grammar.h"
#include "lua/bindings.h"
#include "lua/decode/decode.h"
#include "lua/encode/encode.h"
#include "lua/handle/handle_binding.h"
#include "lua/message/message_object.h"
#include "lua/message/message_string.h"
#include "lua/raise.h"
#include "lua/state/codec_state.h"
#include "lua/tensor/pressure.h"

static bool read_share_option(const option *given, void *options)
{
    if (!option_is(given, "processes")) return encode_option_read(given, options);
    ((encode_options *)options)->processes = option_boolean(given);
    return true;
}

/* For a function of a value and its options. */
static encode_options check_encode_arguments(lua_State *L, option_reader read)
{
    encode_options options = ENCODE_DEFAULTS;
    luaL_checkany(L, 1);
    options_read(L, 2, NULL, read, &options);
    return options;
}

static int encode(lua_State *L)
{
    if (lua_gettop(L) == 1 && flat_encode_to_string(L, lua_touserdata(L, lua_upvalueindex(1)), 1)) return 1;
    encode_options options = check_encode_arguments(L, encode_option_read);
    encode_to_string(L, 1, &options);
    return 1;
}

static int survey(lua_State *L)
{
    encode_options options = check_encode_arguments(L, encode_option_read);
    encode_for_audit(L, 1, &options);
    return 2;
}

static int share(lua_State *L)
{
    encode_options options = check_encode_arguments(L, read_share_option);
    holdall_message **slot = message_object_push(L);
    *slot = encode_to_message(L, 1, &options);
    pressure_add(L, message_contents(*slot)->graph_size);
    if (options.processes) handle_binding_export(L, &options);
    return 1;
}

static int decode_from_message(lua_State *L)
{
    decode_options options = DECODE_DEFAULTS;
    options.trusted = true;
    options_read(L, 2, NULL, decode_option_read, &options);
    holdall_message *message = message_object_test(L, 1);
    if (!message) raise_argument(L, 1, "string or message expected, got %s", luaL_typename(L, 1));
    decode_message(L, codec_state_get(L), message, &options);
    return 1;
}

static int decode(lua_State *L)
{
    if (lua_type(L, 1) != LUA_TSTRING) return decode_from_message(L);
    decode_options options = DECODE_DEFAULTS;
    if (lua_gettop(L) > 1) options_read(L, 2, NULL, decode_option_read, &options);
    size_t size;
    const char *bytes = lua_tolstring(L, 1, &size);
    bool has_limits = options.max_bytes != UINT64_MAX || options.max_depth == 0;
    codec_state *state = lua_touserdata(L, lua_upvalueindex(1));
    if (!has_limits && flat_decode_string(L, state, (const uint8_t *)bytes, size)) return 1;
    if (handle_is_start(bytes, size))
        handle_binding_decode(L, bytes, size, &options);
    else
        decode_string(L, state, (const uint8_t *)bytes, size, &options);
    return 1;
}

/* string_of(message) -> what encode would have made of its value */
static int string_of(lua_State *L)
{
    const holdall_message *message = message_object_test(L, 1);
    luaL_argcheck(L, message, 1, "message expected");
    message_string_push(L, message, true);
    return 1;
}

/* note_name(value): it is registered, or a marker or an object of a module, so the encoder must look it up. */
static int note_name(lua_State *L)
{
    codec_state *state = lua_touserdata(L, lua_upvalueindex(1));
    size_t bit = codec_state_filter_bit((uintptr_t)lua_topointer(L, 1));
    if (!state->has_policy) codec_state_load_policy(L, state);
    state->named_tables[bit / 64] |= (uint64_t)lua_istable(L, 1) << bit % 64;
    state->has_named_tables = true;
    return 0;
}

/* fingerprint(value) -> a number that changes when the functions in a table do */
static int fingerprint(lua_State *L)
{
    const codec_state *state = lua_touserdata(L, lua_upvalueindex(1));
    lua_pushnumber(L,
                   lua_istable(L, 1) ? (lua_Number)(heap_function_fingerprint(L, state->tuned, 1) & WORD_PAYLOAD) : 0);
    return 1;
}

/* digest(value) -> a number that changes when anything in the value does, but for its tensors' elements */
static int digest(lua_State *L)
{
    holdall_message *message = encode_to_message(L, 1, &ENCODE_DEFAULTS);
    const message_parts *parts = message_contents(message);
    uint64_t sum = checksum_of(parts->graph, parts->graph_size);
    for (size_t i = 0; i < parts->tensor_count; i++)
        sum = 31 * sum + (uintptr_t)holdall_tensor_data(parts->tensors[i]);
    for (size_t i = 0; i < parts->channel_count; i++)
        sum = 31 * sum + channel_identity(parts->channels[i]);
    holdall_message_release(message);
    lua_pushnumber(L, (lua_Number)(sum & WORD_PAYLOAD));
    return 1;
}

/* From each tag's name to its number. */
static void push_tags(lua_State *L)
{
    lua_newtable(L);
    for (int tag = 0; tag < WIRE_TAG_LIMIT; tag++) {
        if (!grammar_tags[tag].name) continue;
        lua_pushinteger(L, tag);
        lua_setfield(L, -2, grammar_tags[tag].name);
    }
}

void codec_binding_open(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"encode", encode}, {"decode", decode},       {"share", share},
        {"survey", survey}, {"note_name", note_name}, {"fingerprint", fingerprint},
        {"digest", digest}, {"string_of", string_of}, {NULL, NULL},
    };
    codec_state *state = codec_state_get(L);
    lua_pushlightuserdata(L, state);
    luaL_setfuncs(L, functions, 1);
    binding_set_boolean(L, "tuned", state->tuned);
    push_tags(L);
    lua_setfield(L, -2, "tags");
}
