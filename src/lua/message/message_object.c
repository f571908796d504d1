#include "lua/message/message_object.h"

#include <lauxlib.h>

#include "core/handle/handle_table.h"
#include "lua/bindings.h"
#include "lua/raise.h"
#include "lua/state/holders.h"

typedef struct message_object {
    holdall_message *message; /* first, so that the object is its own slot */
    handle_key key;
    bool is_listed;
} message_object;

static message_object *push_object(lua_State *L)
{
    message_object *object = lua_newuserdata(L, sizeof *object);
    *object = (message_object){0};
    luaL_setmetatable(L, MESSAGE_METATABLE);
    return object;
}

holdall_message **message_object_push(lua_State *L)
{
    message_object *object = push_object(L);
    holders_add(L);
    object->is_listed = true;
    return &object->message;
}

holdall_message **message_object_push_brief(lua_State *L)
{
    return &push_object(L)->message;
}

holdall_message *message_object_test(lua_State *L, int index)
{
    holdall_message **slot = luaL_testudata(L, index, MESSAGE_METATABLE);
    if (slot && !*slot) raise_status(L, HOLDALL_EXPIRED, "the message was released; share the value again");
    return slot ? *slot : NULL;
}

holdall_message *message_object_check(lua_State *L, int index)
{
    holdall_message *message = message_object_test(L, index);
    if (!message) luaL_typerror(L, index, MESSAGE_METATABLE);
    return message;
}

handle_key *message_object_key(lua_State *L, int index)
{
    return &((message_object *)lua_touserdata(L, index))->key;
}

void message_object_release(lua_State *L, int index)
{
    message_object *object = lua_touserdata(L, index), held = *object;
    if (!held.message) return;
    *object = (message_object){0};
    if (held.key.token != 0) handle_table_remove(held.key);
    holdall_message_release(held.message);
    if (held.is_listed) holders_remove(L, index);
}

static int release(lua_State *L)
{
    luaL_checkudata(L, 1, MESSAGE_METATABLE);
    message_object_release(L, 1);
    return 0;
}

static int describe(lua_State *L)
{
    holdall_message **slot = luaL_checkudata(L, 1, MESSAGE_METATABLE);
    if (!*slot) {
        lua_pushliteral(L, "message (released)");
        return 1;
    }
    const message_parts *parts = message_contents(*slot);
    lua_pushfstring(L, "message (%f bytes, %f %s)", (double)parts->graph_size, (double)parts->tensor_count,
                    parts->tensor_count == 1 ? "tensor" : "tensors");
    return 1;
}

void message_binding_open(lua_State *L)
{
    static const luaL_Reg metamethods[] = {{"__gc", release}, {"__tostring", describe}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"release", release}, {NULL, NULL}};
    luaL_newmetatable(L, MESSAGE_METATABLE);
    luaL_setfuncs(L, metamethods, 0);
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}
