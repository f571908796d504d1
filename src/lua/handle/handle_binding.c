#include "lua/handle/handle_binding.h"

#include <inttypes.h>
#include <lauxlib.h>

#include "core/handle/handle_table.h"
#include "core/handle/peer.h"
#include "core/handle/shared_message.h"
#include "core/os/process.h"
#include "lua/bindings.h"
#include "lua/decode/decode.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"

static holdall_status find_message(const handle *named, holdall_message **message, holdall_error *error)
{
    *message = handle_table_find(named);
    if (*message) return HOLDALL_OK;
    if (named->process == process_id()) return handle_expired(error);
    if (named->is_shared) return peer_fetch(named, message, error);
    return error_set(error, HOLDALL_EXPIRED,
                     "the handle is good only inside process %" PRIu64 "; share the value with processes = true",
                     named->process);
}

void handle_binding_decode(lua_State *L, const char *bytes, size_t size, const decode_options *options)
{
    if (!options->trusted)
        raise_status(L, HOLDALL_UNTRUSTED,
                     "the input is a handle, which opens the sender's memory; pass trusted = true if you trust it");
    holdall_error error;
    handle named;
    if (handle_parse(bytes, size, &named, &error) != HOLDALL_OK) raise_error(L, &error);
    holdall_message **slot = message_object_push_brief(L);
    holdall_status status = find_message(&named, slot, &error);
    if (pressure_relieve(L, status)) status = find_message(&named, slot, &error);
    if (status != HOLDALL_OK) raise_error(L, &error);
    decode_message(L, codec_state_get(L), *slot, options);
    message_object_release(L, -2);
    lua_remove(L, -2);
}

static holdall_status add_shared_message(lua_State *L, const encode_options *options, size_t *size,
                                         holdall_error *error)
{
    holdall_storage *shared;
    holdall_message *message = message_object_check(L, -1);
    holdall_status status = shared_message_write(message, options->compact, options->max_bytes, &shared, error);
    if (status != HOLDALL_OK) return status;
    status = handle_table_add(message, shared, false, message_object_key(L, -1), error);
    *size = holdall_storage_size(shared);
    holdall_storage_release(shared);
    return status;
}

/* Raises `too_large` with the heaviest paths among what would be copied. */
static COLD void refuse_copies(lua_State *L, const encode_options *options)
{
    int original = lua_gettop(L);
    binding_require(L, "holdall.codec.refusal");
    lua_getfield(L, -1, "refuse_snapshots");
    holdall_message **copied = message_object_push(L);
    CALL_OR_RAISE(L, shared_message_list_copies, message_object_check(L, original), copied);
    message_object_release(L, original);
    lua_pushnumber(L, (double)options->max_bytes);
    lua_pushboolean(L, options->compact);
    lua_call(L, 3, 0);
}

void handle_binding_export(lua_State *L, const encode_options *options)
{
    holdall_error error;
    size_t size = 0;
    holdall_status status = add_shared_message(L, options, &size, &error);
    if (pressure_relieve(L, status)) status = add_shared_message(L, options, &size, &error);
    if (status == HOLDALL_TOO_LARGE) refuse_copies(L, options);
    if (status != HOLDALL_OK) {
        message_object_release(L, -1);
        raise_error(L, &error);
    }
    pressure_add(L, size);
}

static bool read_handle_option(const option *given, void *once)
{
    if (option_is(given, "once")) *(bool *)once = option_boolean(given);
    return option_is(given, "once");
}

static int push_text(lua_State *L)
{
    lua_pushstring(L, lua_touserdata(L, 1));
    return 1;
}

/* message:handle([options]). A `once` handle is the table's alone, and any other is its message object's. */
static int get_handle(lua_State *L)
{
    bool once = false;
    options_read(L, 2, NULL, read_handle_option, &once);
    char text[HANDLE_TEXT_SIZE];
    lua_pushcfunction(L, push_text);
    lua_pushlightuserdata(L, text);

    holdall_message *message = message_object_check(L, 1);
    handle_key once_key = {0}, *own_key = message_object_key(L, 1), *key = once ? &once_key : own_key;
    handle named;
    if (once && handle_table_describe(*own_key, &named) && named.is_shared)
        raise_argument(L, 2, "option 'once' does not work between processes; release the message when it has arrived");
    holdall_error error;
    if (key->token == 0 && handle_table_add(message, NULL, once, key, &error) != HOLDALL_OK) raise_error(L, &error);
    handle_table_describe(*key, &named);
    handle_format(&named, text);

    if (lua_pcall(L, 1, 1, 0) == 0) return 1;
    handle_table_remove(once_key); /* nobody could ever decode it */
    raise_top(L);
}

void handle_binding_open(lua_State *L)
{
    luaL_getmetatable(L, MESSAGE_METATABLE);
    lua_getfield(L, -1, "__index");
    lua_pushcfunction(L, get_handle);
    lua_setfield(L, -2, "handle");
    lua_pop(L, 2);
}
