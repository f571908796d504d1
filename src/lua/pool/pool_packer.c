#include "lua/pool/pool_packer.h"

#include <lauxlib.h>

#include "core/handle/shared_message.h"
#include "core/message/copy_plan.h"
#include "lua/decode/decode.h"
#include "lua/encode/encode.h"
#include "lua/message/message_object.h"
#include "lua/message/message_string.h"
#include "lua/raise.h"

/* The upvalues of a `pack` function. */
enum {
    PACKER = 1,
    SETTINGS,
    LAST_OBJECT
};

typedef struct packer {
    codec_state *state;
    encode_options options;
    bool takes_snapshots; /* of the storages that another process cannot map */
    bool leaves_machine;
} packer;

/* A C function has 8,000 stack slots, and the encoder takes a second one for each value. */
enum {
    MOST_VALUES = 3900
};

static holdall_message *exchange_for_copy(lua_State *L, holdall_message *original, const encode_options *options)
{
    holdall_error error;
    holdall_message *copy;
    holdall_status status = options->copies_storages ? message_copy(original, options->compact, &copy, &error)
                                                     : shared_message_snapshot(original, options->compact,
                                                                               options->max_bytes, &copy, &error);
    holdall_message_release(original);
    if (status == HOLDALL_TOO_LARGE)
        raise_status(L, status, "%s; a worker process gets a copy of each storage that was not made with shared = true",
                     error_detail(&error));
    if (status != HOLDALL_OK) raise_error(L, &error);
    return copy;
}

static int index_if_set(lua_State *L, int index)
{
    return lua_isnil(L, index) ? 0 : index;
}

/* The values follow their names. `settings` is the index of the packer's upvalue, or of a copy. */
static holdall_message *pack_list(lua_State *L, const packer *self, int names, int count, int settings)
{
    holdall_message *message = flat_encode_list_to_message(L, self->state, names + 1, count, self->options.max_bytes);
    if (message) return message;
    if (count > MOST_VALUES)
        raise_status(L, HOLDALL_TOO_LARGE, "a job has too many arguments or results; put them in a table");
    encode_options options = self->options;
    options.roots = index_if_set(L, names);
    options.settings = settings;
    message = encode_list_to_message(L, self->state, names + 1, count, &options);
    if (self->leaves_machine && message_contents(message)->channel_count > 0) {
        holdall_message_release(message);
        message_string_refuse_channel(L);
    }
    bool copies = options.copies_storages || (self->takes_snapshots && message_contents(message)->tensor_count > 0);
    return copies ? exchange_for_copy(L, message, &options) : message;
}

holdall_message *pool_packer_pack(lua_State *L, int function, int names, int count)
{
    int top = lua_gettop(L);
    for (int upvalue = PACKER; upvalue <= SETTINGS; upvalue++)
        lua_getupvalue(L, function, upvalue);
    holdall_message *message = pack_list(L, lua_touserdata(L, top + PACKER), names, count, top + SETTINGS);
    lua_settop(L, top);
    return message;
}

/* The object of the last call serves again once it has been emptied. A hook may call the packer too, so the object is
 * not the last one while it is being filled. */
static holdall_message **push_empty_object(lua_State *L)
{
    holdall_message **slot = lua_touserdata(L, lua_upvalueindex(LAST_OBJECT));
    if (!slot || *slot) return message_object_push_brief(L);
    lua_pushvalue(L, lua_upvalueindex(LAST_OBJECT));
    lua_pushnil(L);
    lua_replace(L, lua_upvalueindex(LAST_OBJECT));
    return slot;
}

static int pack(lua_State *L)
{
    int count = lua_gettop(L) - 1;
    holdall_message **slot = push_empty_object(L);
    *slot = pack_list(L, lua_touserdata(L, lua_upvalueindex(PACKER)), 1, count, lua_upvalueindex(SETTINGS));
    lua_copy(L, -1, lua_upvalueindex(LAST_OBJECT));
    lua_pushnumber(L, (double)message_contents(*slot)->graph_size);
    return 2;
}

static bool has_setting(lua_State *L, const char *name)
{
    lua_getfield(L, 2, name);
    bool is_set = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return is_set;
}

int pool_packer_new(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    packer made = {codec_state_get(L), ENCODE_DEFAULTS, has_setting(L, "takes_snapshots"),
                   has_setting(L, "leaves_machine")};
    made.options.settings = 2;
    options_read(L, 1, NULL, encode_option_read, &made.options);
    made.options.copies_storages = has_setting(L, "copies_storages");
    made.options.is_pooled = has_setting(L, "is_pooled");
    made.options.is_job = has_setting(L, "ledger");
    made.options.narrows = has_setting(L, "narrows");
    *(packer *)lua_newuserdata(L, sizeof made) = made;
    lua_pushvalue(L, 2);
    lua_pushnil(L);
    lua_pushcclosure(L, pack, LAST_OBJECT);
    return 1;
}

void pool_packer_push_list(lua_State *L, codec_state *state, holdall_message *message, bool is_job)
{
    if (flat_decode_message(L, state, message)) return;
    decode_options options = DECODE_DEFAULTS;
    options.trusted = true;
    options.is_job = is_job;
    decode_message(L, state, message, &options);
}
