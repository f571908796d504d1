#include "lua/tensor/tensor_values.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"
#include "lua/bindings.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

/* The VM tags its values as NaNs, so any other NaN than its own could pass for a pointer. */
static double with_usual_nan(double number)
{
    return number == number ? number : __builtin_nan("");
}

static void push_cdata_function(lua_State *L, const char *name)
{
    binding_require(L, "holdall.tensor_cdata");
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static void push_boxed(lua_State *L, holdall_dtype dtype, element value)
{
    if (value.kind == ELEMENT_COMPLEX) value.real = with_usual_nan(value.real);
    value.imaginary = with_usual_nan(value.imaginary);
    _Alignas(DTYPE_MAX_SIZE) uint8_t copy[DTYPE_MAX_SIZE];
    element_store(dtype, copy, &value);
    push_cdata_function(L, "box");
    lua_pushstring(L, dtype_c_type(dtype));
    lua_pushlightuserdata(L, copy);
    lua_call(L, 2, 1);
}

void tensor_push_element(lua_State *L, holdall_dtype dtype, const void *address)
{
    element value = element_load(dtype, address);
    if (value.kind == ELEMENT_REAL)
        lua_pushnumber(L, with_usual_nan(value.real));
    else if (value.kind == ELEMENT_BOOL)
        lua_pushboolean(L, value.natural != 0);
    else if (value.kind == ELEMENT_UNSIGNED && value.natural <= TENSOR_MAX_COUNT)
        lua_pushinteger(L, (lua_Integer)value.natural);
    else if (value.kind == ELEMENT_SIGNED && value.integer >= -TENSOR_MAX_COUNT && value.integer <= TENSOR_MAX_COUNT)
        lua_pushinteger(L, (lua_Integer)value.integer);
    else
        push_boxed(L, dtype, value);
}

static bool unbox(lua_State *L, int index, element *value)
{
    _Alignas(DTYPE_MAX_SIZE) uint8_t bytes[DTYPE_MAX_SIZE] = {0};
    holdall_dtype dtype;
    push_cdata_function(L, "unbox");
    lua_pushvalue(L, index);
    lua_pushlightuserdata(L, bytes);
    lua_call(L, 2, 1);
    bool numeric = lua_isstring(L, -1) && dtype_from_name(lua_tostring(L, -1), &dtype);
    lua_pop(L, 1);
    if (numeric) *value = element_load(dtype, bytes);
    return numeric;
}

bool tensor_to_element(lua_State *L, int index, element *value)
{
    switch (lua_type(L, index)) {
    case LUA_TNUMBER: *value = (element){ELEMENT_REAL, .real = lua_tonumber(L, index)}; return true;
    case LUA_TBOOLEAN: *value = (element){ELEMENT_BOOL, .natural = lua_toboolean(L, index) != 0}; return true;
    case LUA_TCDATA: return unbox(L, index, value);
    default: return false;
    }
}

element tensor_check_element(lua_State *L, int argument)
{
    element value;
    if (!tensor_to_element(L, argument, &value))
        raise_argument(L, argument, "number expected, got %s", luaL_typename(L, argument));
    return value;
}

void tensor_push_pointer(lua_State *L, const char *c_type, bool read_only, void *address)
{
    lua_getfield(L, LUA_REGISTRYINDEX, TENSOR_POINTERS);
    push_cdata_function(L, read_only ? "const_pointer" : "pointer");
    lua_pushstring(L, c_type);
    lua_pushlightuserdata(L, (void *)&address);
    lua_call(L, 2, 1); /* object, pointers, pointer */
    lua_pushvalue(L, -1);
    lua_pushvalue(L, -4);
    lua_rawset(L, -4);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

holdall_dtype tensor_check_dtype(lua_State *L, int argument)
{
    holdall_dtype dtype;
    size_t length;
    luaL_checktype(L, argument, LUA_TSTRING);
    const char *name = lua_tolstring(L, argument, &length);
    if (strlen(name) == length && dtype_from_name(name, &dtype)) return dtype;
    char known[256];
    size_t used = 0;
    for (int i = 0; i < DTYPE_COUNT; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, i ? ", %s" : "%s",
                                 holdall_dtype_name((holdall_dtype)i));
    raise_argument(L, argument, "unknown dtype '%.24s'; there are %s", name, known);
}

static bool is_integer_within(lua_Number number, int64_t least, int64_t most)
{
    return number >= (lua_Number)least && number <= (lua_Number)most && (lua_Number)(int64_t)number == number;
}

int64_t tensor_check_integer(lua_State *L, int argument, const char *what, int64_t least, int64_t most)
{
    if (lua_type(L, argument) != LUA_TNUMBER)
        raise_argument(L, argument, "%s expected, got %s", what, luaL_typename(L, argument));
    lua_Number number = lua_tonumber(L, argument);
    if (is_integer_within(number, least, most)) return (int64_t)number;
    if (least > most) raise_argument(L, argument, "%s %.14g is out of range: there is none", what, number);
    bool in_range = number >= (lua_Number)least && number <= (lua_Number)most;
    if (in_range) raise_argument(L, argument, "%s %.14g is not a whole number", what, number);
    raise_argument(L, argument, "%s %.14g is out of range %" PRId64 " to %" PRId64, what, number, least, most);
}

static size_t count_keys(lua_State *L, int table)
{
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    return count;
}

void tensor_check_sizes(lua_State *L, int argument, tensor_sizes *sizes)
{
    luaL_checktype(L, argument, LUA_TTABLE);
    size_t rank = count_keys(L, argument); /* so that a hole, or a named field, is not passed over */
    if (rank > HOLDALL_MAX_RANK) raise_argument(L, argument, "the rank is at most %d", HOLDALL_MAX_RANK);
    sizes->rank = (int)rank;
    for (int i = 0; i < sizes->rank; i++) {
        lua_rawgeti(L, argument, i + 1);
        if (lua_type(L, -1) != LUA_TNUMBER)
            raise_argument(L, argument, "a list of numbers expected, but item %d is %s", i + 1, luaL_typename(L, -1));
        lua_Number number = lua_tonumber(L, -1);
        if (!is_integer_within(number, -TENSOR_MAX_COUNT, TENSOR_MAX_COUNT))
            raise_argument(L, argument, "item %d is %.14g, not a whole number up to 2^53", i + 1, number);
        sizes->values[i] = (int64_t)number;
        lua_pop(L, 1);
    }
}
