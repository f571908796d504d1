/* The functions that make tensors, and the private ones that readers of file formats and holdall.ffi use. */
#include <lauxlib.h>

#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/options.h"
#include "lua/raise.h"
#include "lua/tensor/loans.h"
#include "lua/tensor/origin.h"
#include "lua/tensor/pressure.h"
#include "lua/tensor/tensor_nested.h"
#include "lua/tensor/tensor_object.h"
#include "lua/tensor/tensor_values.h"

typedef struct blank {
    storage_maker make;
    holdall_dtype dtype;
    tensor_sizes shape;
} blank;

static bool read_tensor_option(const option *given, void *wanted)
{
    if (!option_is(given, "shared")) return false;
    if (option_boolean(given)) ((blank *)wanted)->make = holdall_storage_new_shared;
    return true;
}

static holdall_status make_blank(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error)
{
    (void)L;
    const blank *wanted = recipe;
    return tensor_new_on(wanted->make, wanted->dtype, wanted->shape.rank, wanted->shape.values, made, error);
}

/* In bytes, for the shape at `argument`. */
static size_t check_size(lua_State *L, int argument, holdall_dtype dtype, const tensor_sizes *shape)
{
    size_t size;
    holdall_error error;
    if (tensor_measure(dtype, shape->rank, shape->values, &size, &error) != HOLDALL_OK)
        raise_argument(L, argument, "%s", error_detail(&error));
    return size;
}

/* tensor(dtype, shape [, options]) */
static int new_tensor(lua_State *L)
{
    blank wanted = {holdall_storage_new, .dtype = tensor_check_dtype(L, 1)};
    tensor_check_sizes(L, 2, &wanted.shape);
    options_read(L, 3, NULL, read_tensor_option, &wanted);
    tensor_object_make(L, check_size(L, 2, wanted.dtype, &wanted.shape), make_blank, &wanted);
    return 1;
}

/* wrap(box, dtype, shape, owner, limit, read_only): the box is a `void *[1]`, and the limit counts bytes. */
static int wrap(lua_State *L)
{
    lua_settop(L, 6);
    void *data = *(void *const *)lua_topointer(L, 1);
    holdall_dtype dtype = tensor_check_dtype(L, 2);
    tensor_sizes shape;
    tensor_check_sizes(L, 3, &shape);
    size_t size = check_size(L, 3, dtype, &shape);
    if ((lua_Number)size > luaL_checknumber(L, 5))
        raise_argument(L, 3, "the shape takes %zu bytes, and the memory has %.0f", size, lua_tonumber(L, 5));
    if (!data && size > 0) raise_argument(L, 1, "the pointer is null");
    pressure_add(L, size);
    holdall_tensor **made = tensor_object_prepare(L);
    holdall_storage *storage = loans_new_storage(L, 4, data, size, lua_toboolean(L, 6));
    holdall_error error;
    holdall_status status = holdall_tensor_new_view(storage, dtype, 0, shape.rank, shape.values, NULL, made, &error);
    holdall_storage_release(storage);
    if (status != HOLDALL_OK) raise_argument(L, 1, "%s", error_detail(&error));
    origin_note(L, made, 1);
    pressure_exempt(L, storage);
    return 1;
}

/* totensor(nested [, dtype]) */
static int totensor(lua_State *L)
{
    luaL_checkany(L, 1);
    bool named = !lua_isnoneornil(L, 2);
    holdall_dtype dtype = named ? tensor_check_dtype(L, 2) : HOLDALL_FLOAT64;
    tensor_nested_push_tensor(L, 1, named ? &dtype : NULL);
    return 1;
}

static int is_tensor(lua_State *L)
{
    holdall_tensor *tensor;
    lua_pushboolean(L, tensor_object_test(L, 1, &tensor) == ROLE_TENSOR);
    return 1;
}

/* view(tensor_or_storage, dtype, offset, shape [, strides]): the offset counts bytes from the storage's start. */
static int view(lua_State *L)
{
    lua_settop(L, 5);
    holdall_tensor **made = tensor_object_prepare(L);
    holdall_storage *storage = holdall_tensor_storage(tensor_object_check(L, 1, ROLE_NONE));
    holdall_dtype dtype = tensor_check_dtype(L, 2);
    size_t offset = (size_t)tensor_check_integer(L, 3, "offset", 0, TENSOR_MAX_COUNT);
    tensor_sizes shape, strides;
    tensor_check_sizes(L, 4, &shape);
    bool strided = !lua_isnil(L, 5);
    if (strided) tensor_check_sizes(L, 5, &strides);
    if (strided && strides.rank != shape.rank) raise_argument(L, 5, "%d strides expected", shape.rank);
    CALL_OR_RAISE(L, holdall_tensor_new_view, storage, dtype, offset, shape.rank, shape.values,
                  strided ? strides.values : NULL, made);
    return 1;
}

/* locate(value): for a tensor or a storage, the storage's serial number and the view's offset in bytes. Nothing for any
 * other value, or after release(). */
static int locate(lua_State *L)
{
    holdall_tensor *tensor;
    tensor_object_test(L, 1, &tensor);
    if (!tensor) return 0;
    lua_pushnumber(L, (lua_Number)storage_serial(holdall_tensor_storage(tensor)));
    lua_pushnumber(L, (lua_Number)holdall_tensor_offset(tensor));
    return 2;
}

/* tensor_at(box): the box is a `holdall_tensor *[1]`, and what it holds is not null. */
static int tensor_at(lua_State *L)
{
    tensor_object_push(L, *(holdall_tensor *const *)lua_topointer(L, 1), ROLE_TENSOR);
    return 1;
}

/* tensor_pointer(tensor): a `holdall_tensor *` that keeps the tensor alive. */
static int tensor_pointer(lua_State *L)
{
    lua_settop(L, 1);
    tensor_push_pointer(L, "struct holdall_tensor", false, tensor_object_pin(L, 1));
    return 1;
}

const luaL_Reg tensor_functions[] = {{"tensor", new_tensor},
                                     {"totensor", totensor},
                                     {"is_tensor", is_tensor},
                                     {"view", view},
                                     {"wrap", wrap},
                                     {"locate", locate},
                                     {"tensor_at", tensor_at},
                                     {"tensor_pointer", tensor_pointer},
                                     {NULL, NULL}};
