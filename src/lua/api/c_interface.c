/* holdall_lua.h. Each operation is a Lua C function that runs in a protected call, with the value as its first
 * argument and the options as its second. */
#include "holdall_lua.h"

#include <lauxlib.h>
#include <string.h>

#include "core/error.h"
#include "lua/decode/decode.h"
#include "lua/handle/handle_binding.h"
#include "lua/message/message_object.h"
#include "lua/tensor/pressure.h"
#include "lua/tensor/tensor_object.h"

/* In the registry once the state is ready. */
#define MODULE "holdall.module"
#define DISPATCHER "holdall.dispatcher"

typedef struct request {
    int (*perform)(lua_State *L, struct request *asked); /* leaves its result at the top of the stack */
    holdall_tensor *tensor;
    holdall_message *message;
    const void *bytes;
    size_t size;
} request;

static int dispatch(lua_State *L)
{
    request *asked = lua_touserdata(L, 3);
    lua_settop(L, 2);
    return asked->perform(L, asked);
}

static void require_holdall(lua_State *L)
{
    lua_getglobal(L, "require");
    if (lua_isnil(L, -1)) luaL_error(L, "the state has no `require`; call luaL_openlibs first");
    lua_pushliteral(L, "holdall");
    lua_call(L, 1, 1);
}

/* The state gets this very library, whatever package.cpath would find. */
static int prepare_state(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, DISPATCHER);
    if (!lua_isnil(L, -1)) return 0;
    lua_getfield(L, LUA_REGISTRYINDEX, TENSOR_METATABLE);
    if (lua_isnil(L, -1)) {
        luaL_findtable(L, LUA_REGISTRYINDEX, "_PRELOAD", 1);
        lua_pushcfunction(L, luaopen_holdall_core);
        lua_setfield(L, -2, "holdall.core");
    }
    require_holdall(L);
    lua_setfield(L, LUA_REGISTRYINDEX, MODULE);
    lua_pushcfunction(L, dispatch);
    lua_setfield(L, LUA_REGISTRYINDEX, DISPATCHER);
    return 0;
}

/* What follows `prefix` at the start of `text`, or null. */
static const char *after(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static holdall_status read_error(const char *text, holdall_error *error)
{
    if (after(text, "not enough memory")) return error_no_memory(error);
    for (int i = HOLDALL_UNSENDABLE; i <= HOLDALL_TIMEOUT; i++) {
        holdall_status status = (holdall_status)i;
        const char *detail = after(after(after(text, "holdall: "), error_code(status)), ": ");
        if (detail)
            return error_set(error, after(detail, "not enough memory") ? HOLDALL_NO_MEMORY : status, "%s", detail);
    }
    return error_set(error, HOLDALL_INVALID, "%s", text);
}

/* Pops a Lua error into `error`, without allocating. */
static holdall_status catch_error(lua_State *L, holdall_error *error)
{
    holdall_status status = lua_type(L, -1) == LUA_TSTRING
                                ? read_error(lua_tostring(L, -1), error)
                                : error_set(error, HOLDALL_INVALID, "Lua code raised a %s", luaL_typename(L, -1));
    lua_pop(L, 1);
    return status;
}

static void push_argument(lua_State *L, int index, int top)
{
    if (index == 0 || index > top)
        lua_pushnil(L);
    else
        lua_pushvalue(L, index < 0 && index > LUA_REGISTRYINDEX ? top + 1 + index : index);
}

/* Nothing between the two protected calls allocates. */
static holdall_status run(lua_State *L, request *asked, int value, int options, holdall_error *error)
{
    int top = lua_gettop(L);
    if (lua_cpcall(L, prepare_state, asked) != LUA_OK) return catch_error(L, error);
    lua_getfield(L, LUA_REGISTRYINDEX, DISPATCHER);
    push_argument(L, value, top);
    push_argument(L, options, top);
    lua_pushlightuserdata(L, asked);
    return lua_pcall(L, 3, 1, 0) == LUA_OK ? HOLDALL_OK : catch_error(L, error);
}

static int push_tensor(lua_State *L, request *asked)
{
    tensor_object_push(L, asked->tensor, ROLE_TENSOR);
    return 1;
}

holdall_status holdall_lua_push_tensor(lua_State *L, holdall_tensor *tensor, holdall_error *error)
{
    if (!tensor) return error_set(error, HOLDALL_INVALID, "the tensor is null");
    /* It may be on loan from a Lua tensor that the collector is about to end. */
    request asked = {push_tensor, .tensor = holdall_tensor_retain(tensor)};
    holdall_status status = run(L, &asked, 0, 0, error);
    holdall_tensor_release(tensor);
    return status;
}

holdall_tensor *holdall_lua_test_tensor(lua_State *L, int index)
{
    holdall_tensor *tensor;
    return tensor_object_test(L, index, &tensor) == ROLE_TENSOR ? tensor : NULL;
}

holdall_tensor *holdall_lua_check_tensor(lua_State *L, int index)
{
    return tensor_object_check(L, index, ROLE_TENSOR);
}

static int call_holdall(lua_State *L, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, MODULE);
    lua_getfield(L, -1, name);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 2, 1);
    return 1;
}

static int encode(lua_State *L, request *asked)
{
    (void)asked;
    return call_holdall(L, "encode");
}

holdall_status holdall_lua_encode(lua_State *L, int index, int options, holdall_error *error)
{
    return run(L, &(request){.perform = encode}, index, options, error);
}

/* holdall.decode would need the bytes copied into a Lua string. */
static int decode(lua_State *L, request *asked)
{
    decode_options options = DECODE_DEFAULTS;
    options_read(L, 2, NULL, decode_option_read, &options);
    if (handle_is_start(asked->bytes, asked->size))
        handle_binding_decode(L, asked->bytes, asked->size, &options);
    else
        decode_string(L, codec_state_get(L), asked->bytes, asked->size, &options);
    return 1;
}

holdall_status holdall_lua_decode(lua_State *L, const void *bytes, size_t size, int options, holdall_error *error)
{
    if (!bytes && size > 0) return error_set(error, HOLDALL_INVALID, "the bytes are null");
    return run(L, &(request){decode, .bytes = bytes ? bytes : "", .size = size}, 0, options, error);
}

/* Takes the message out of its object, so that the caller's reference is the only one. */
static int share(lua_State *L, request *asked)
{
    call_holdall(L, "share");
    holdall_message **slot = luaL_checkudata(L, -1, MESSAGE_METATABLE);
    asked->message = *slot;
    *slot = NULL;
    return 1;
}

holdall_status holdall_lua_share(lua_State *L, int index, int options, holdall_message **message, holdall_error *error)
{
    request asked = {.perform = share};
    holdall_status status = run(L, &asked, index, options, error);
    if (status != HOLDALL_OK) return status;
    lua_pop(L, 1);
    *message = asked.message;
    return HOLDALL_OK;
}

static holdall_status run_on_message(lua_State *L, request *asked, int options, holdall_error *error)
{
    if (!asked->message) return error_set(error, HOLDALL_INVALID, "the message is null");
    holdall_message_retain(asked->message);
    holdall_status status = run(L, asked, 0, options, error);
    holdall_message_release(asked->message);
    return status;
}

static int decode_from_message(lua_State *L, request *asked)
{
    decode_options options = DECODE_DEFAULTS;
    options.trusted = true;
    options_read(L, 2, NULL, decode_option_read, &options);
    decode_message(L, codec_state_get(L), asked->message, &options);
    return 1;
}

holdall_status holdall_lua_decode_message(lua_State *L, holdall_message *message, int options, holdall_error *error)
{
    return run_on_message(L, &(request){decode_from_message, .message = message}, options, error);
}

static int push_message(lua_State *L, request *asked)
{
    holdall_message **slot = message_object_push(L);
    *slot = holdall_message_retain(asked->message);
    const message_parts *parts = message_contents(*slot);
    pressure_add(L, parts->graph_size);
    for (size_t i = 0; i < parts->tensor_count; i++)
        pressure_add_storage(L, holdall_tensor_storage(parts->tensors[i]));
    return 1;
}

holdall_status holdall_lua_push_message(lua_State *L, holdall_message *message, holdall_error *error)
{
    return run_on_message(L, &(request){push_message, .message = message}, 0, error);
}

holdall_message *holdall_lua_test_message(lua_State *L, int index)
{
    holdall_message **slot = luaL_testudata(L, index, MESSAGE_METATABLE);
    return slot ? *slot : NULL;
}
