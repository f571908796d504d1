#include "lua/tensor/tensor_object.h"

#include <lauxlib.h>

#include "core/tensor/dtype.h"
#include "core/tensor/storage.h"
#include "lua/bindings.h"
#include "lua/raise.h"
#include "lua/state/holders.h"
#include "lua/tensor/loans.h"
#include "lua/tensor/origin.h"
#include "lua/tensor/pressure.h"

#define STORAGE_OBJECTS "holdall.storages" /* weak values, by serial number and dtype */

void tensor_object_open(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, STORAGE_OBJECTS);
    bool is_open = !lua_isnil(L, -1); /* the module may be loaded anew */
    lua_pop(L, 1);
    if (is_open) return;
    binding_push_weak_table(L, "k");
    lua_setfield(L, LUA_REGISTRYINDEX, TENSOR_POINTERS);
    binding_push_weak_table(L, "v");
    lua_setfield(L, LUA_REGISTRYINDEX, STORAGE_OBJECTS);
    origin_open(L);
}

static holdall_tensor **push_empty(lua_State *L, const char *metatable)
{
    pressure_add_object(L);
    holdall_tensor **slot = lua_newuserdata(L, sizeof(holdall_tensor *));
    *slot = NULL;
    luaL_setmetatable(L, metatable);
    holders_add(L);
    return slot;
}

holdall_tensor **tensor_object_prepare(lua_State *L)
{
    return push_empty(L, TENSOR_METATABLE);
}

static void push_new(lua_State *L, holdall_tensor *tensor, const char *metatable)
{
    holdall_tensor **slot = push_empty(L, metatable);
    *slot = holdall_tensor_retain(tensor);
    origin_note(L, &tensor, 1);
    pressure_add_storage(L, holdall_tensor_storage(tensor));
}

/* A storage has one object for each dtype, so that it can be compared and used as a key. */
static void push_storage(lua_State *L, holdall_tensor *tensor)
{
    uint64_t key = storage_serial(holdall_tensor_storage(tensor)) * DTYPE_COUNT + holdall_tensor_dtype(tensor);
    holdall_tensor *known;
    lua_getfield(L, LUA_REGISTRYINDEX, STORAGE_OBJECTS);
    lua_pushnumber(L, (lua_Number)key);
    lua_rawget(L, -2);
    if (!tensor_object_test(L, -1, &known) || !known || holdall_tensor_count(known) != holdall_tensor_count(tensor)) {
        lua_pop(L, 1);
        push_new(L, tensor, STORAGE_METATABLE);
        lua_pushnumber(L, (lua_Number)key);
        lua_pushvalue(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

void tensor_object_push(lua_State *L, holdall_tensor *tensor, tensor_role role)
{
    if (role == ROLE_STORAGE)
        push_storage(L, tensor);
    else
        push_new(L, tensor, TENSOR_METATABLE);
}

tensor_role tensor_object_test(lua_State *L, int index, holdall_tensor **tensor)
{
    *tensor = NULL;
    if (lua_type(L, index) != LUA_TUSERDATA) return ROLE_NONE;
    holdall_tensor **slot = luaL_testudata(L, index, TENSOR_METATABLE);
    tensor_role role = slot ? ROLE_TENSOR : ROLE_STORAGE;
    if (!slot) slot = luaL_testudata(L, index, STORAGE_METATABLE);
    if (!slot) return ROLE_NONE;
    *tensor = *slot;
    return role;
}

holdall_tensor *tensor_object_check(lua_State *L, int index, tensor_role role)
{
    static const char *const names[] = {[ROLE_NONE] = "tensor", [ROLE_TENSOR] = "tensor", [ROLE_STORAGE] = "storage"};
    holdall_tensor *tensor;
    tensor_role found = tensor_object_test(L, index, &tensor);
    if (found == ROLE_NONE || (role != ROLE_NONE && found != role))
        raise_argument(L, index, "%s expected, got %s", names[role], found ? names[found] : luaL_typename(L, index));
    if (!tensor) raise_status(L, HOLDALL_INVALID, "the %s was released", names[found]);
    return tensor;
}

holdall_tensor *tensor_object_pin(lua_State *L, int index)
{
    holdall_tensor **slot = tensor_object_prepare(L);
    *slot = holdall_tensor_retain(tensor_object_check(L, index, ROLE_NONE));
    return *slot;
}

holdall_tensor *tensor_object_make(lua_State *L, size_t size, tensor_maker make, const void *recipe)
{
    holdall_error error;
    pressure_add(L, size);
    holdall_tensor **slot = tensor_object_prepare(L);
    holdall_status status = make(L, recipe, slot, &error);
    if (pressure_relieve(L, status)) status = make(L, recipe, slot, &error);
    if (status != HOLDALL_OK) raise_error(L, &error);
    origin_note(L, slot, 1);
    pressure_exempt(L, holdall_tensor_storage(*slot));
    return *slot;
}

void tensor_object_release(lua_State *L, int index)
{
    holdall_tensor *tensor;
    if (!tensor_object_test(L, index, &tensor)) return;
    *(holdall_tensor **)lua_touserdata(L, index) = NULL;
    bool is_foreign = tensor && storage_kind_of(holdall_tensor_storage(tensor)) == STORAGE_FOREIGN;
    holdall_tensor_release(tensor);
    holders_remove(L, index);
    if (is_foreign) loans_collect(L);
}

void tensor_object_release_foreign(lua_State *L)
{
    holders_push(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        holdall_tensor *tensor;
        tensor_object_test(L, -2, &tensor);
        if (tensor && storage_kind_of(holdall_tensor_storage(tensor)) == STORAGE_FOREIGN) tensor_object_release(L, -2);
    }
    lua_pop(L, 1);
}
