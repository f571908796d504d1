#include "lua/pool/channel_binding.h"

#include <math.h>

#include "lua/bindings.h"
#include "lua/encode/encode.h"
#include "lua/message/channel_object.h"
#include "lua/pool/pool_packer.h"
#include "lua/pool/stopping.h"
#include "lua/pool/waits.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"

/* Every function has the metatable as an upvalue, which spares a lookup. */
#define CHANNELS lua_upvalueindex(1)
#define WAIT_FOR_ROOM lua_upvalueindex(2) /* of the methods */

enum {
    DEFAULT_CAPACITY = 1024,
    HEAVY_VALUE = 1024 /* bytes */
};

static void check_usable(lua_State *L, const channel *held)
{
    if (held && !channel_was_forked(held)) return;
    raise_status(L, HOLDALL_CLOSED, "the channel %s",
                 held ? "belongs to the process that this one was forked from" : "was collected");
}

channel *channel_binding_test(lua_State *L, int index)
{
    channel *held = channel_object_test(L, index);
    if (held) check_usable(L, held);
    return held;
}

static channel_object *check_object(lua_State *L)
{
    channel_object *object = lua_touserdata(L, 1);
    if (!object || !lua_getmetatable(L, 1) || !lua_rawequal(L, -1, CHANNELS))
        raise_argument(L, 1, "channel expected; call its methods with a colon");
    lua_pop(L, 1);
    return object;
}

static channel_object *check_channel(lua_State *L)
{
    channel_object *object = check_object(L);
    check_usable(L, object->channel);
    return object;
}

static channel_call call_at_once(lua_State *L, channel_operation operation)
{
    channel_call call = {.operation = operation};
    CALL_OR_RAISE(L, channel_try, check_channel(L)->channel, &call);
    return call;
}

static int wait_for_room(lua_State *L)
{
    wait_for_first(L, lua_touserdata(L, 1), 1, lua_tonumber(L, 2));
    return 0;
}

static int send(lua_State *L)
{
    channel_object *object = check_channel(L);
    if (lua_isnoneornil(L, 2)) raise_argument(L, 2, "a channel cannot carry nil; send false, or close it");
    double seconds = lua_gettop(L) > 2 ? wait_check_seconds(L, 3) : INFINITY;
    stopping_check(L);
    holdall_message *message = flat_encode_to_message(L, object->codec, 2);
    if (!message) {
        encode_options options = ENCODE_DEFAULTS;
        options.is_pooled = true;
        message = encode_to_message(L, 2, &options);
    }
    awaited room = {.channel = object->channel, .call = {.operation = CHANNEL_SEND, .message = message}};
    holdall_error error;
    holdall_status status = channel_try(room.channel, &room.call, &error);
    bool waits = status == HOLDALL_OK && room.call.result == CHANNEL_WOULD_WAIT && seconds > 0;
    bool has_raised = false;
    if (waits) {
        lua_pushvalue(L, WAIT_FOR_ROOM);
        lua_pushlightuserdata(L, &room);
        lua_pushnumber(L, seconds);
        has_raised = lua_pcall(L, 2, 0, 0) != 0;
    }
    size_t size = message_contents(message)->graph_size;
    holdall_message_release(message);
    if (has_raised) raise_top(L);
    if (size >= HEAVY_VALUE) pressure_add(L, size); /* only the collector frees a channel that was dropped full */
    if (status != HOLDALL_OK) raise_error(L, &error);
    if (room.call.result == CHANNEL_IS_CLOSED) raise_status(L, HOLDALL_CLOSED, "the channel was closed");
    if (room.call.result == CHANNEL_WOULD_WAIT)
        raise_status(L, HOLDALL_TIMEOUT, "the channel is still full after %g s", seconds);
    return 0;
}

/* Pushes the next value, or nil. */
static channel_result push_next(lua_State *L, channel_object *object, double seconds)
{
    stopping_check(L);
    channel_call call = {.operation = CHANNEL_RECEIVE};
    CALL_OR_RAISE(L, channel_try, object->channel, &call);
    if (call.result == CHANNEL_WOULD_WAIT && seconds > 0) {
        awaited value = {.channel = object->channel, .call = call};
        wait_for_first(L, &value, 1, seconds);
        call = value.call;
    }
    if (call.result != CHANNEL_DONE) {
        lua_pushnil(L);
        return call.result;
    }
    if (object->in_transit) holdall_message_release(object->in_transit);
    object->in_transit = call.message; /* the decoder is safe from a finalizer that replaces it */
    pool_packer_push_list(L, object->codec, call.message, false);
    holdall_message_release(object->in_transit);
    object->in_transit = NULL;
    return CHANNEL_DONE;
}

static int receive(lua_State *L)
{
    channel_object *object = check_channel(L);
    double seconds = lua_gettop(L) > 1 ? wait_check_seconds(L, 2) : INFINITY;
    channel_result result = push_next(L, object, seconds);
    if (result == CHANNEL_IS_CLOSED) raise_status(L, HOLDALL_CLOSED, "the channel was closed, and has no value left");
    if (result == CHANNEL_WOULD_WAIT)
        raise_status(L, HOLDALL_TIMEOUT, "the channel is still empty after %g s", seconds);
    return 1;
}

static int try_receive(lua_State *L)
{
    push_next(L, check_channel(L), 0);
    return 1;
}

static int next_value(lua_State *L)
{
    channel_object *object = lua_touserdata(L, lua_upvalueindex(1));
    check_usable(L, object->channel);
    push_next(L, object, INFINITY);
    return 1;
}

static int values(lua_State *L)
{
    check_channel(L);
    lua_settop(L, 1);
    lua_pushcclosure(L, next_value, 1);
    return 1;
}

static int count(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)call_at_once(L, CHANNEL_LOOK).count);
    return 1;
}

/* channel_has_room(channel) says whether `send` would not have to wait. */
static int has_room(lua_State *L)
{
    channel *held = channel_binding_test(L, 1);
    lua_pushboolean(L, !held || !channel_is_full(held));
    return 1;
}

static int close_channel(lua_State *L)
{
    call_at_once(L, CHANNEL_CLOSE);
    return 0;
}

static int descriptor(lua_State *L)
{
    int number;
    CALL_OR_RAISE(L, channel_descriptor, check_channel(L)->channel, &number);
    lua_pushinteger(L, number);
    return 1;
}

static int describe(lua_State *L)
{
    channel_call call = call_at_once(L, CHANNEL_LOOK);
    if (call.result == CHANNEL_IS_CLOSED)
        lua_pushliteral(L, "channel (closed)");
    else
        lua_pushfstring(L, "channel (%f %s)", (double)call.count, call.count == 1 ? "value" : "values");
    return 1;
}

static int collect(lua_State *L)
{
    channel_object *object = check_object(L), held = *object;
    *object = (channel_object){.codec = held.codec};
    holdall_message_release(held.in_transit);
    channel_release(held.channel);
    return 0;
}

static bool read_option(const option *given, void *capacity)
{
    if (!option_is(given, "capacity")) return false;
    double wanted = lua_type(given->L, -1) == LUA_TNUMBER ? lua_tonumber(given->L, -1) : 0;
    if (!(wanted >= 1) || wanted != floor(wanted)) option_refuse(given, "a whole number of at least 1");
    *(size_t *)capacity = option_count(given);
    return true;
}

static void release_held(void *scratch)
{
    channel **held = (channel **)scratch;
    channel_release(*held);
    *held = NULL;
}

static int new_channel(lua_State *L)
{
    size_t capacity = DEFAULT_CAPACITY;
    options_read(L, 1, NULL, read_option, &capacity);
    pressure_add_object(L);
    channel **made = (channel **)binding_push_scratch(L, sizeof(channel *), release_held);
    CALL_OR_RAISE(L, channel_new, capacity, made);
    channel_object_push(L, *made);
    release_held((void *)made);
    return 1;
}

void channel_binding_open(lua_State *L)
{
    static const luaL_Reg metamethods[] = {{"__gc", collect}, {"__tostring", describe}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"send", send},     {"receive", receive}, {"try_receive", try_receive},
                                       {"values", values}, {"count", count},     {"close", close_channel},
                                       {"fd", descriptor}, {NULL, NULL}};
    luaL_newmetatable(L, CHANNEL_METATABLE);
    lua_pushvalue(L, -1);
    luaL_setfuncs(L, metamethods, 1);
    lua_newtable(L);
    lua_pushvalue(L, -2);
    lua_pushcfunction(L, wait_for_room);
    luaL_setfuncs(L, methods, 2);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
    luaL_setfuncs(L, (luaL_Reg[]){{"channel", new_channel}, {"channel_has_room", has_room}, {NULL, NULL}}, 0);
}
