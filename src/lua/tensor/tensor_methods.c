/* The methods and operators of tensors and storages. A finalizer may release any tensor. So each function here does
 * what may run the collector first, and only then borrows its tensors; or else it pins them. */
#include <inttypes.h>
#include <lauxlib.h>

#include "core/tensor/dtype.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"
#include "lua/tensor/tensor_nested.h"
#include "lua/tensor/tensor_object.h"
#include "lua/tensor/tensor_values.h"

static holdall_tensor *self(lua_State *L)
{
    return tensor_object_check(L, 1, ROLE_NONE);
}

/* Pushes an empty object above `arguments` slots, so that it cannot pass for an argument that was left out. */
static holdall_tensor **prepare_result(lua_State *L, int arguments)
{
    lua_settop(L, arguments);
    return tensor_object_prepare(L);
}

/* These two count from 1 in Lua, and return a count from 0. */
static int check_dimension(lua_State *L, int argument, const holdall_tensor *tensor)
{
    return (int)tensor_check_integer(L, argument, "dimension", 1, holdall_tensor_rank(tensor)) - 1;
}

static int64_t check_index(lua_State *L, int argument, const holdall_tensor *tensor, int dimension)
{
    return tensor_check_integer(L, argument, "index", 1, holdall_tensor_shape(tensor)[dimension]) - 1;
}

/* Properties */

static int push_sizes(lua_State *L, const int64_t *(*sizes_of)(const holdall_tensor *))
{
    int rank = holdall_tensor_rank(self(L));
    lua_createtable(L, rank, 0);
    const int64_t *sizes = sizes_of(self(L));
    for (int i = 0; i < rank; i++) {
        lua_pushnumber(L, (lua_Number)sizes[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int shape(lua_State *L)
{
    return push_sizes(L, holdall_tensor_shape);
}

static int strides(lua_State *L)
{
    return push_sizes(L, holdall_tensor_strides);
}

static int dtype(lua_State *L)
{
    lua_pushstring(L, holdall_dtype_name(holdall_tensor_dtype(self(L))));
    return 1;
}

static int count(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)holdall_tensor_count(self(L)));
    return 1;
}

static holdall_tensor *self_with_rows(lua_State *L)
{
    holdall_tensor *tensor = self(L);
    if (holdall_tensor_rank(tensor) == 0)
        raise_status(L, HOLDALL_INVALID, "a tensor of rank 0 has no index or length; use get() and set(x)");
    return tensor;
}

static int length(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)holdall_tensor_shape(self_with_rows(L))[0]);
    return 1;
}

static int is_contiguous(lua_State *L)
{
    lua_pushboolean(L, tensor_is_contiguous(self(L)));
    return 1;
}

static int is_read_only(lua_State *L)
{
    lua_pushboolean(L, holdall_storage_is_read_only(holdall_tensor_storage(self(L))));
    return 1;
}

static int kind(lua_State *L)
{
    lua_pushstring(L, storage_kind_name(storage_kind_of(holdall_tensor_storage(self(L)))));
    return 1;
}

static int bytes(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)holdall_storage_size(holdall_tensor_storage(self(L))));
    return 1;
}

static int same_storage(lua_State *L)
{
    holdall_tensor *a, *b;
    tensor_object_test(L, 1, &a);
    tensor_object_test(L, 2, &b);
    lua_pushboolean(L, a && b && holdall_tensor_storage(a) == holdall_tensor_storage(b));
    return 1;
}

static int describe(lua_State *L)
{
    holdall_tensor *tensor;
    const char *role = tensor_object_test(L, 1, &tensor) == ROLE_STORAGE ? "storage" : "tensor";
    if (!tensor) {
        lua_pushfstring(L, "%s (released)", role);
        return 1;
    }
    char text[SHAPE_TEXT_SIZE];
    lua_pushfstring(L, "%s %s[%s]", role, holdall_dtype_name(holdall_tensor_dtype(tensor)),
                    tensor_shape_text(holdall_tensor_rank(tensor), holdall_tensor_shape(tensor), text));
    return 1;
}

/* Elements */

/* The indices are the arguments from the second on. */
static void *check_place(lua_State *L, const holdall_tensor *tensor, int indices)
{
    int rank = holdall_tensor_rank(tensor);
    if (indices != rank)
        raise_status(L, HOLDALL_INVALID, "a tensor of rank %d takes %d %s, got %d", rank, rank,
                     rank == 1 ? "index" : "indices", indices);
    const int64_t *steps = holdall_tensor_strides(tensor);
    uint64_t distance = 0; /* the strides of an empty tensor may overflow it, before an index is refused */
    for (int i = 0; i < rank; i++)
        distance += (uint64_t)check_index(L, 2 + i, tensor, i) * (uint64_t)steps[i];
    distance *= holdall_dtype_size(holdall_tensor_dtype(tensor));
    return (uint8_t *)holdall_tensor_data(tensor) + (int64_t)distance;
}

static int get(lua_State *L)
{
    const holdall_tensor *tensor = self(L);
    tensor_push_element(L, holdall_tensor_dtype(tensor), check_place(L, tensor, lua_gettop(L) - 1));
    return 1;
}

static int set(lua_State *L)
{
    int last = lua_gettop(L) > 2 ? lua_gettop(L) : 2;
    element value = tensor_check_element(L, last);
    const holdall_tensor *tensor = self(L);
    holdall_error error;
    holdall_status status = tensor_check_writable(tensor, &error);
    if (status == HOLDALL_OK && !element_store(holdall_tensor_dtype(tensor), check_place(L, tensor, last - 2), &value))
        status = element_refusal(holdall_tensor_dtype(tensor), &value, &error);
    if (status != HOLDALL_OK) raise_error(L, &error);
    return 0;
}

static void fill_from(lua_State *L, int target, int argument)
{
    element value = tensor_check_element(L, argument);
    CALL_OR_RAISE(L, tensor_fill, tensor_object_check(L, target, ROLE_NONE), &value);
}

static holdall_status try_copy(lua_State *L, int target, int source, holdall_error *error)
{
    holdall_tensor *to = tensor_object_check(L, target, ROLE_NONE);
    return holdall_tensor_copy(to, tensor_object_check(L, source, ROLE_NONE), error);
}

static void copy_from(lua_State *L, int target, int argument)
{
    int source = argument;
    if (lua_istable(L, argument)) {
        holdall_dtype wanted = holdall_tensor_dtype(tensor_object_check(L, target, ROLE_NONE));
        tensor_nested_push_tensor(L, argument, &wanted);
        source = lua_gettop(L);
    }
    holdall_error error;
    holdall_status status = try_copy(L, target, source, &error);
    if (pressure_relieve(L, status)) status = try_copy(L, target, source, &error);
    if (source != argument) tensor_object_release(L, source);
    if (status != HOLDALL_OK) raise_error(L, &error);
}

static int fill(lua_State *L)
{
    fill_from(L, 1, 2);
    lua_settop(L, 1);
    return 1;
}

static int copy(lua_State *L)
{
    copy_from(L, 1, 2);
    lua_settop(L, 1);
    return 1;
}

static holdall_status make_clone(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error)
{
    (void)recipe;
    return holdall_tensor_new_clone(self(L), made, error);
}

static int clone_tensor(lua_State *L)
{
    const holdall_tensor *tensor = self(L);
    size_t size = (size_t)holdall_tensor_count(tensor) * holdall_dtype_size(holdall_tensor_dtype(tensor));
    tensor_object_make(L, size, make_clone, NULL);
    return 1;
}

/* The arguments of `take`. */
enum {
    TAKE_DIMENSION = 2,
    TAKE_INDICES,
    TAKE_OUT,
    TAKE_INDEX_TENSOR /* the indices, or a tensor made of their list */
};

static holdall_status try_take(lua_State *L, const void *recipe, holdall_tensor **to, holdall_error *error)
{
    const int *dimension = recipe;
    if (!lua_isnil(L, TAKE_OUT)) *to = tensor_object_check(L, TAKE_OUT, ROLE_NONE);
    return tensor_take(self(L), *dimension, tensor_object_check(L, TAKE_INDEX_TENSOR, ROLE_NONE), to, error);
}

static int64_t push_indices(lua_State *L)
{
    if (lua_istable(L, TAKE_INDICES)) {
        tensor_nested_push_tensor(L, TAKE_INDICES, NULL);
    } else {
        tensor_object_check(L, TAKE_INDICES, ROLE_NONE);
        lua_pushvalue(L, TAKE_INDICES);
    }
    const holdall_tensor *indices = tensor_object_check(L, TAKE_INDEX_TENSOR, ROLE_NONE);
    if (holdall_tensor_rank(indices) != 1)
        raise_argument(L, TAKE_INDICES, "indices of rank 1 expected, got rank %d", holdall_tensor_rank(indices));
    if (holdall_tensor_dtype(indices) == HOLDALL_BOOL) raise_argument(L, TAKE_INDICES, "indices expected, got a mask");
    return holdall_tensor_count(indices);
}

/* For the collector: 0 if it cannot be made. */
static size_t size_taken(const holdall_tensor *tensor, int dimension, int64_t slices)
{
    size_t size = (size_t)holdall_tensor_count(tensor) * holdall_dtype_size(holdall_tensor_dtype(tensor));
    if (size > 0) size /= (size_t)holdall_tensor_shape(tensor)[dimension];
    return __builtin_mul_overflow(size, slices, &size) ? 0 : size;
}

static int take(lua_State *L)
{
    lua_settop(L, TAKE_OUT);
    int dimension = check_dimension(L, TAKE_DIMENSION, self(L));
    int64_t slices = push_indices(L);
    if (lua_isnil(L, TAKE_OUT)) {
        tensor_object_make(L, size_taken(self(L), dimension, slices), try_take, &dimension);
    } else {
        holdall_tensor *out;
        holdall_error error;
        holdall_status status = try_take(L, &dimension, &out, &error);
        if (pressure_relieve(L, status)) status = try_take(L, &dimension, &out, &error);
        if (status != HOLDALL_OK) raise_error(L, &error);
        lua_pushvalue(L, TAKE_OUT);
    }
    if (lua_istable(L, TAKE_INDICES)) tensor_object_release(L, TAKE_INDEX_TENSOR);
    return 1;
}

static int totable(lua_State *L)
{
    lua_settop(L, 1);
    tensor_nested_push_table(L, tensor_object_pin(L, 1));
    tensor_object_release(L, 2);
    return 1;
}

static int data(lua_State *L)
{
    lua_settop(L, 1);
    const holdall_tensor *tensor = tensor_object_pin(L, 1);
    tensor_push_pointer(L, dtype_c_type(holdall_tensor_dtype(tensor)),
                        holdall_storage_is_read_only(holdall_tensor_storage(tensor)), holdall_tensor_data(tensor));
    return 1;
}

/* Views */

static int select_index(lua_State *L)
{
    holdall_tensor **made = prepare_result(L, 3), *tensor = self(L);
    int dimension = check_dimension(L, 2, tensor);
    int64_t index = check_index(L, 3, tensor, dimension);
    CALL_OR_RAISE(L, holdall_tensor_new_select, tensor, dimension, index, made);
    return 1;
}

static int narrow(lua_State *L)
{
    holdall_tensor **made = prepare_result(L, 4), *tensor = self(L);
    int dimension = check_dimension(L, 2, tensor);
    int64_t size = holdall_tensor_shape(tensor)[dimension];
    bool empty = lua_type(L, 4) == LUA_TNUMBER && lua_tonumber(L, 4) == 0; /* may start just past the end */
    int64_t first = tensor_check_integer(L, 3, "index", 1, size + empty) - 1;
    int64_t taken = tensor_check_integer(L, 4, "length", 0, size - first);
    CALL_OR_RAISE(L, holdall_tensor_new_narrow, tensor, dimension, first, taken, made);
    return 1;
}

static int transpose(lua_State *L)
{
    holdall_tensor **made = prepare_result(L, 3), *tensor = self(L);
    int a = check_dimension(L, 2, tensor), b = check_dimension(L, 3, tensor);
    CALL_OR_RAISE(L, holdall_tensor_new_transpose, tensor, a, b, made);
    return 1;
}

/* Replaces one size of -1 with what the others leave, where that is a whole number. */
static void infer_size(lua_State *L, tensor_sizes *sizes, int64_t elements)
{
    int64_t *unknown = NULL, left = elements;
    bool divides = true;
    for (int i = 0; i < sizes->rank; i++) {
        int64_t size = sizes->values[i];
        if (size == -1 && !unknown)
            unknown = &sizes->values[i];
        else if (size > 0 && left % size == 0)
            left /= size;
        else
            divides = false;
    }
    if (unknown && !divides) raise_argument(L, 2, "no one size in place of -1 gives %" PRId64 " elements", elements);
    if (unknown) *unknown = left;
}

static int reshape(lua_State *L)
{
    holdall_tensor **made = prepare_result(L, 2), *tensor = self(L);
    tensor_sizes sizes;
    tensor_check_sizes(L, 2, &sizes);
    infer_size(L, &sizes, holdall_tensor_count(tensor));
    CALL_OR_RAISE(L, holdall_tensor_new_reshape, tensor, sizes.rank, sizes.values, made);
    return 1;
}

static int storage(lua_State *L)
{
    holdall_tensor **whole = prepare_result(L, 1), *tensor = self(L);
    CALL_OR_RAISE(L, tensor_new_covering, holdall_tensor_storage(tensor), holdall_tensor_dtype(tensor), whole);
    tensor_object_push(L, *whole, ROLE_STORAGE);
    tensor_object_release(L, 2);
    return 1;
}

static int release(lua_State *L)
{
    holdall_tensor *tensor;
    if (!tensor_object_test(L, 1, &tensor)) luaL_typerror(L, 1, "tensor");
    tensor_object_release(L, 1);
    return 0;
}

/* Indexing */

/* Pushes the row that the second argument names. */
static int push_row(lua_State *L)
{
    holdall_tensor **made = tensor_object_prepare(L), *tensor = self_with_rows(L);
    CALL_OR_RAISE(L, holdall_tensor_new_select, tensor, 0, check_index(L, 2, tensor, 0), made);
    return 1;
}

/* The methods are its upvalue. */
static int look_up(lua_State *L)
{
    lua_settop(L, 2);
    if (lua_type(L, 2) == LUA_TSTRING) {
        lua_rawget(L, lua_upvalueindex(1));
        return 1;
    }
    return holdall_tensor_rank(self_with_rows(L)) == 1 ? get(L) : push_row(L);
}

static int assign(lua_State *L)
{
    lua_settop(L, 3);
    bool copies = lua_istable(L, 3) || lua_type(L, 3) == LUA_TUSERDATA;
    if (holdall_tensor_rank(self_with_rows(L)) == 1 && !copies) return set(L);
    push_row(L);
    (copies ? copy_from : fill_from)(L, 4, 3);
    tensor_object_release(L, 4);
    return 0;
}

/* Leaves the metatable on the stack. */
static void open_metatable(lua_State *L, const char *name, const luaL_Reg *own_methods)
{
    static const luaL_Reg metamethods[] = {
        {"__gc", release}, {"__tostring", describe}, {"__len", length}, {"__newindex", assign}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"dtype", dtype},     {"data", data},
                                       {"totable", totable}, {"is_read_only", is_read_only},
                                       {"release", release}, {NULL, NULL}};
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, metamethods, 0);
    luaL_newlib(L, methods);
    luaL_setfuncs(L, own_methods, 0);
    lua_pushcclosure(L, look_up, 1);
    lua_setfield(L, -2, "__index");
}

void tensor_binding_open(lua_State *L)
{
    static const luaL_Reg of_tensors[] = {
        {"shape", shape},
        {"strides", strides},
        {"count", count},
        {"is_contiguous", is_contiguous},
        {"get", get},
        {"set", set},
        {"select", select_index},
        {"narrow", narrow},
        {"transpose", transpose},
        {"reshape", reshape},
        {"fill", fill},
        {"copy", copy},
        {"clone", clone_tensor},
        {"take", take},
        {"storage", storage},
        {NULL, NULL},
    };
    static const luaL_Reg of_storages[] = {{"bytes", bytes}, {"kind", kind}, {NULL, NULL}};
    tensor_object_open(L);
    open_metatable(L, TENSOR_METATABLE, of_tensors);
    open_metatable(L, STORAGE_METATABLE, of_storages);
    lua_pushcfunction(L, same_storage);
    lua_setfield(L, -2, "__eq");
    lua_pop(L, 2);
}
