/* A second opinion on plain MessagePack, from msgpack-c's unpacker. */
#include <msgpack.h>

#include "host.h"

static void push_node(lua_State *L, const msgpack_object *object);

static void start_node(lua_State *L, const char *kind)
{
    lua_newtable(L);
    lua_pushstring(L, kind);
    lua_setfield(L, -2, "kind");
}

static void push_bytes_node(lua_State *L, const char *kind, const void *bytes, size_t size)
{
    start_node(L, kind);
    lua_pushlstring(L, bytes, size);
    lua_setfield(L, -2, "bytes");
}

static void add_item(lua_State *L, const msgpack_object *item)
{
    push_node(L, item);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

/* msgpack-c nests 32 deep at most, which bounds the recursion. */
static void push_node(lua_State *L, const msgpack_object *object)
{
    const msgpack_object_union *as = &object->via;
    luaL_checkstack(L, 2, NULL);
    switch (object->type) {
    case MSGPACK_OBJECT_NIL: start_node(L, "nil"); break;
    case MSGPACK_OBJECT_BOOLEAN: lua_pushboolean(L, as->boolean); break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER: push_bytes_node(L, "uint64_t", &as->u64, sizeof as->u64); break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: push_bytes_node(L, "int64_t", &as->i64, sizeof as->i64); break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: lua_pushnumber(L, as->f64); break;
    case MSGPACK_OBJECT_STR: lua_pushlstring(L, as->str.ptr, as->str.size); break;
    case MSGPACK_OBJECT_BIN: lua_pushlstring(L, as->bin.ptr, as->bin.size); break;
    case MSGPACK_OBJECT_EXT:
        push_bytes_node(L, "ext", as->ext.ptr, as->ext.size);
        lua_pushinteger(L, as->ext.type);
        lua_setfield(L, -2, "type");
        break;
    case MSGPACK_OBJECT_ARRAY:
        start_node(L, "array");
        for (uint32_t i = 0; i < as->array.size; i++)
            add_item(L, &as->array.ptr[i]);
        break;
    case MSGPACK_OBJECT_MAP:
        start_node(L, "map");
        for (uint32_t i = 0; i < as->map.size; i++) {
            add_item(L, &as->map.ptr[i].key);
            add_item(L, &as->map.ptr[i].val);
        }
        break;
    }
}

/* unpack_with_msgpack_c(bytes) -> "accepted" and a tree, "refused", or "beyond its limits".
 * A node is a boolean, a float, a string, or a table with a `kind`; a map lists its keys and values in turn. */
static int unpack(lua_State *L)
{
    size_t size, used = 0;
    const char *bytes = luaL_checklstring(L, 1, &size);
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    msgpack_unpack_return result = msgpack_unpack_next(&unpacked, bytes, size, &used);
    bool is_accepted = result == MSGPACK_UNPACK_SUCCESS && used == size;
    lua_pushstring(L, is_accepted                            ? "accepted"
                      : result == MSGPACK_UNPACK_NOMEM_ERROR ? "beyond its limits"
                                                             : "refused");
    if (is_accepted) push_node(L, &unpacked.data);
    msgpack_unpacked_destroy(&unpacked);
    return is_accepted ? 2 : 1;
}

void oracle_open(lua_State *L)
{
    lua_pushcfunction(L, unpack);
    lua_setfield(L, -2, "unpack_with_msgpack_c");
}
