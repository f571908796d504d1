#include "lua/tensor/tensor_nested.h"

#include <lauxlib.h>
#include <stdio.h>

#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"
#include "lua/tensor/tensor_values.h"

enum {
    MOST_SLOTS = 1 << 27, /* the longest array that the VM has, and a gibibyte of them */
    SLOTS_PER_TABLE = 8,
    STACK_NEEDED = HOLDALL_MAX_RANK + LUA_MINSTACK
};

/* A stride of 0, or a size of 0, lets a tensor of a few bytes stand for any number of tables. */
static void check_table_count(lua_State *L, int rank, const int64_t *shape)
{
    int64_t tables = 1, slots = 0;
    for (int i = 0; i < rank; i++) {
        slots += tables * (SLOTS_PER_TABLE + shape[i]);
        tables *= shape[i];
    }
    if (slots <= MOST_SLOTS) return;
    char text[SHAPE_TEXT_SIZE];
    raise_status(L, HOLDALL_TOO_LARGE, "the shape [%s] needs more than 1 GiB of Lua tables; narrow the tensor first",
                 tensor_shape_text(rank, shape, text));
}

static void push_level(lua_State *L, const holdall_tensor *tensor, int depth, const uint8_t *at)
{
    holdall_dtype dtype = holdall_tensor_dtype(tensor);
    if (depth == holdall_tensor_rank(tensor)) {
        tensor_push_element(L, dtype, at);
        return;
    }
    int length = (int)holdall_tensor_shape(tensor)[depth];
    int64_t step = holdall_tensor_strides(tensor)[depth] * (int64_t)holdall_dtype_size(dtype);
    if (holdall_tensor_count(tensor) == 0) step = 0;
    lua_createtable(L, length, 0);
    for (int i = 0; i < length; i++) {
        push_level(L, tensor, depth + 1, at + i * step);
        lua_rawseti(L, -2, i + 1);
    }
}

void tensor_nested_push_table(lua_State *L, const holdall_tensor *tensor)
{
    check_table_count(L, holdall_tensor_rank(tensor), holdall_tensor_shape(tensor));
    raise_unless_stack_fits(L, STACK_NEEDED);
    push_level(L, tensor, 0, holdall_tensor_data(tensor));
}

typedef struct reader {
    int argument;
    tensor_sizes shape;
    holdall_dtype dtype;
    bool guessing; /* the dtype may still change */
    uint8_t *out;
    int path[HOLDALL_MAX_RANK];
} reader;

static COLD _Noreturn void refuse(lua_State *L, const reader *state, int depth, const char *fault)
{
    char path[SHAPE_TEXT_SIZE] = "";
    size_t used = 0;
    for (int i = 0; i < depth; i++)
        used += (size_t)snprintf(path + used, sizeof path - used, "[%d]", state->path[i]);
    raise_argument(L, state->argument, "%s%s%s", fault, depth ? " at " : "", path);
}

/* The first item at each depth gives the shape. */
static void read_shape(lua_State *L, reader *state)
{
    tensor_sizes *shape = &state->shape;
    lua_pushvalue(L, state->argument);
    for (shape->rank = 0; lua_istable(L, -1); shape->rank++) {
        if (shape->rank == HOLDALL_MAX_RANK)
            raise_argument(L, state->argument, "the tables are nested more than %d deep", HOLDALL_MAX_RANK);
        shape->values[shape->rank] = (int64_t)lua_objlen(L, -1);
        lua_rawgeti(L, -1, 1);
        lua_remove(L, -2);
    }
    lua_pop(L, 1);
}

/* This and read_level read the top of the stack, and return false if they found a better dtype to start again with. */
static bool read_element(lua_State *L, reader *state)
{
    static const holdall_dtype natural[] = {[ELEMENT_BOOL] = HOLDALL_BOOL,
                                            [ELEMENT_SIGNED] = HOLDALL_INT64,
                                            [ELEMENT_UNSIGNED] = HOLDALL_UINT64,
                                            [ELEMENT_COMPLEX] = HOLDALL_COMPLEX128};
    element value;
    if (!tensor_to_element(L, lua_gettop(L), &value))
        refuse(L, state, state->shape.rank, lua_pushfstring(L, "number expected, got %s", luaL_typename(L, -1)));
    if (state->guessing && value.kind != ELEMENT_REAL) {
        state->dtype = natural[value.kind];
        state->guessing = false;
        return false;
    }
    if (!element_store(state->dtype, state->out, &value)) {
        holdall_error error;
        element_refusal(state->dtype, &value, &error);
        refuse(L, state, state->shape.rank, error_detail(&error));
    }
    state->out += holdall_dtype_size(state->dtype);
    return true;
}

static void check_row(lua_State *L, const reader *state, int depth, int length)
{
    if (!lua_istable(L, -1))
        refuse(L, state, depth, lua_pushfstring(L, "table expected, got %s", luaL_typename(L, -1)));
    int found = (int)lua_objlen(L, -1);
    if (found != length)
        refuse(L, state, depth, lua_pushfstring(L, "%d items expected as in the first row, got %d", length, found));
    /* The length may end at a hole. A named field beside the items, such as `n`, is no element. */
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        lua_Number key = lua_tonumber(L, -2);
        bool is_stray = lua_type(L, -2) == LUA_TNUMBER && !(key >= 1 && key <= length && key == (int)key);
        if (length == 0 || is_stray) refuse(L, state, depth, "list expected, got a table with a hole or other keys");
    }
}

static bool read_level(lua_State *L, reader *state, int depth)
{
    if (depth == state->shape.rank) return read_element(L, state);
    int length = (int)state->shape.values[depth];
    check_row(L, state, depth, length);
    for (int i = 0; i < length; i++) {
        state->path[depth] = i + 1;
        lua_rawgeti(L, -1, i + 1);
        if (!read_level(L, state, depth + 1)) return false;
        lua_pop(L, 1);
    }
    return true;
}

static holdall_status make_unfilled(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error)
{
    (void)L;
    const reader *state = recipe;
    return tensor_new_on(storage_new_uninitialised, state->dtype, state->shape.rank, state->shape.values, made, error);
}

holdall_tensor *tensor_nested_push_tensor(lua_State *L, int argument, const holdall_dtype *dtype)
{
    reader state = {.argument = argument, .dtype = dtype ? *dtype : HOLDALL_FLOAT64, .guessing = !dtype};
    int top = lua_gettop(L);
    raise_unless_stack_fits(L, STACK_NEEDED);
    read_shape(L, &state);
    for (;;) {
        size_t size;
        CALL_OR_RAISE(L, tensor_measure, state.dtype, state.shape.rank, state.shape.values, &size);
        if (size == 0) check_table_count(L, state.shape.rank, state.shape.values);
        holdall_tensor *tensor = tensor_object_make(L, size, make_unfilled, &state);
        state.out = holdall_tensor_data(tensor);
        lua_pushvalue(L, argument);
        if (read_level(L, &state, 0)) {
            lua_pop(L, 1);
            return tensor;
        }
        tensor_object_release(L, top + 1);
        lua_settop(L, top);
    }
}
