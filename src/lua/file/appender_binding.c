#include "core/file/appender.h"
#include "lua/file/file_binding.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"
#include "lua/tensor/tensor_values.h"
#include "lua/torch/torch_object.h"

#define APPENDER "holdall.appender"

typedef struct appender_object {
    appender *rows; /* null once it is closed, or has failed */
    bool is_complete;
} appender_object;

static void let_go(appender_object *object)
{
    appender_free(object->rows);
    object->rows = NULL;
}

static appender_object *check_open(lua_State *L)
{
    appender_object *object = luaL_checkudata(L, 1, APPENDER);
    if (object->is_complete) raise_status(L, HOLDALL_CLOSED, "the appender was closed, and takes no more rows");
    if (!object->rows) raise_status(L, HOLDALL_CLOSED, "the appender stopped at an error, and its file is incomplete");
    return object;
}

static int add_rows(lua_State *L)
{
    bool is_torchs = torch_object_replace_with_view(L, 2);
    appender_object *object = check_open(L);
    holdall_error error;
    holdall_status status = appender_add(object->rows, tensor_object_check(L, 2, ROLE_TENSOR), &error);
    if (is_torchs) tensor_object_release(L, 2);
    if (status == HOLDALL_OK) return 0;
    if (status == HOLDALL_INVALID) raise_argument(L, 2, "%s", error_detail(&error));
    let_go(object);
    raise_error(L, &error);
}

static int close_appender(lua_State *L)
{
    appender_object *object = luaL_checkudata(L, 1, APPENDER);
    if (object->is_complete) return 0;
    holdall_error error;
    object->is_complete = appender_close(check_open(L)->rows, &error) == HOLDALL_OK;
    let_go(object);
    if (!object->is_complete) raise_error(L, &error);
    return 0;
}

/* Never closes the file: the rows may be only some of those that were meant. */
static int abandon(lua_State *L)
{
    let_go(luaL_checkudata(L, 1, APPENDER));
    return 0;
}

static const luaL_Reg methods[] = {{"add", add_rows}, {"close", close_appender}, {NULL, NULL}};
static const userdata_type TYPE = {APPENDER, abandon, {methods}};

/* appender(path, dtype, row_shape, the path as errors show it) */
static int new_appender(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 4);
    holdall_dtype dtype = tensor_check_dtype(L, 2);
    tensor_sizes shape;
    tensor_check_sizes(L, 3, &shape);
    appender_object *object = binding_push_userdata(L, sizeof *object, &TYPE);
    holdall_error error;
    holdall_status status = appender_new(path, name, dtype, shape.rank, shape.values, &object->rows, &error);
    if (status == HOLDALL_INVALID) raise_argument(L, 3, "%s", error_detail(&error));
    if (status != HOLDALL_OK) raise_error(L, &error);
    return 1;
}

const luaL_Reg appender_functions[] = {{"appender", new_appender}, {NULL, NULL}};
