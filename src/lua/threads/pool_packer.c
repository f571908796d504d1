#include "lua/threads/pool_packer.h"

#include "core/message/message_copy.h"
#include "lua/codec/decoder.h"
#include "lua/codec/encoder.h"
#include "lua/codec/message_object.h"
#include "lua/raise.h"

enum {
    OPTIONS = 1,
    REPLACE,
    RECEIVER_GLOBALS,
    LAST_OBJECT
};

/* A C function has 8,000 stack slots, and the encoder takes a second one for each value. */
enum {
    MOST_VALUES = 3900
};

/* Returns where it put the upvalue, or 0 for nil. */
static int push_if_set(lua_State *L, int upvalue)
{
    if (lua_isnil(L, lua_upvalueindex(upvalue))) return 0;
    lua_pushvalue(L, lua_upvalueindex(upvalue));
    return lua_gettop(L);
}

static void replace_with_copy(lua_State *L, holdall_message **slot, bool compact)
{
    holdall_error error;
    holdall_message *original = *slot;
    *slot = NULL;
    holdall_status status = message_copy(original, compact, slot, &error);
    holdall_message_release(original);
    if (status != HOLDALL_OK) raise_error(L, &error);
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
    if (count > MOST_VALUES)
        raise_status(L, HOLDALL_TOO_LARGE, "a job has too many arguments or results; put them in a table");
    encode_options options = *(const encode_options *)lua_touserdata(L, lua_upvalueindex(OPTIONS));
    options.roots = lua_isnil(L, 1) ? 0 : 1;
    options.replace = push_if_set(L, REPLACE);
    options.receiver_globals = push_if_set(L, RECEIVER_GLOBALS);
    holdall_message **slot = push_empty_object(L);
    *slot = encoder_share_list(L, 2, count, &options);
    if (options.copies_storages) replace_with_copy(L, slot, options.compact);
    lua_copy(L, -1, lua_upvalueindex(LAST_OBJECT));
    lua_pushnumber(L, (double)message_contents(*slot)->graph_size);
    return 2;
}

int pool_packer_new(lua_State *L)
{
    lua_settop(L, 3);
    encode_options options = ENCODE_DEFAULTS;
    encode_options_read(L, 1, NULL, &options);
    options.copies_storages = lua_toboolean(L, 2);
    *(encode_options *)lua_newuserdata(L, sizeof options) = options;
    if (options.replace)
        lua_pushvalue(L, options.replace);
    else
        lua_pushnil(L);
    lua_pushvalue(L, 3);
    lua_pushnil(L);
    lua_pushcclosure(L, pack, LAST_OBJECT);
    return 1;
}

void pool_packer_push_list(lua_State *L, holdall_message *message)
{
    decode_options options = DECODE_DEFAULTS;
    options.trusted = true;
    decoder_push_message(L, message, &options);
}
