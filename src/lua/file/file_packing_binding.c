/* The plan of holdall's own copies, for a foreign format that keeps views of one storage too. */
#include "lua/file/file_binding.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

#define PACKING "holdall.packing"

typedef struct packing {
    copy_plan *plan; /* null once it is released */
    size_t count;
    holdall_tensor *views[];
} packing;

const copy_plan *file_packing_check(lua_State *L, int index)
{
    const packing *packed = luaL_checkudata(L, index, PACKING);
    if (!packed->plan) raise_argument(L, index, "the packing was released");
    return packed->plan;
}

static int release_packing(lua_State *L)
{
    packing *packed = luaL_checkudata(L, 1, PACKING);
    copy_plan_free(packed->plan);
    packed->plan = NULL;
    while (packed->count > 0)
        holdall_tensor_release(packed->views[--packed->count]);
    return 0;
}

/* packing:place(the number of a view) -> its offset in bytes, and a list of its strides */
static int tell_place(lua_State *L)
{
    const directory *contents = copy_plan_directory(file_packing_check(L, 1));
    size_t index = (size_t)luaL_checkinteger(L, 2) - 1;
    luaL_argcheck(L, index < directory_view_count(contents), 2, "no such view");
    const directory_view *view = &BUFFER_ITEMS(const directory_view, &contents->views)[index];
    lua_pushnumber(L, (lua_Number)view->offset);
    lua_createtable(L, view->rank, 0);
    for (int i = 0; i < view->rank; i++) {
        lua_pushnumber(L, (lua_Number)directory_dimensions(contents, view)[view->rank + i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

static const luaL_Reg methods[] = {{"place", tell_place}, {NULL, NULL}};
static const userdata_type TYPE = {PACKING, release_packing, {methods}};

/* pack_views(a list of views of one storage) -> packing, the bytes that it has */
static int pack_views(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_objlen(L, 1);
    packing *packed = binding_push_userdata(L, sizeof *packed + count * sizeof(holdall_tensor *), &TYPE);
    for (; packed->count < count; packed->count++) {
        lua_rawgeti(L, 1, (int)packed->count + 1);
        packed->views[packed->count] = holdall_tensor_retain(tensor_object_check(L, lua_gettop(L), ROLE_TENSOR));
        lua_pop(L, 1);
    }
    message_parts parts = {.tensors = packed->views, .tensor_count = count};
    FILE_CALL(L, copy_plan_new, &parts, true, &packed->plan);
    luaL_argcheck(L, directory_storage_count(copy_plan_directory(packed->plan)) == 1, 1,
                  "views of one storage expected");
    lua_pushnumber(L, (lua_Number)copy_plan_storage_bytes(packed->plan));
    return 2;
}

const luaL_Reg file_packing_functions[] = {{"pack_views", pack_views}, {NULL, NULL}};
