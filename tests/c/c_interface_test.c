#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "core/tensor/tensor.h"
#include "holdall_lua.h"

#define assert_ok(call) assert_int_equal(call, HOLDALL_OK)

/* A state that has not loaded holdall, and could not find its C half. */
static lua_State *new_state(void)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_int_equal(luaL_dostring(L, "package.cpath = ''"), LUA_OK);
    return L;
}

static void run(lua_State *L, const char *source)
{
    if (luaL_dostring(L, source)) fail_msg("%s", lua_tostring(L, -1));
}

static holdall_tensor *new_vector(void)
{
    holdall_tensor *tensor;
    assert_ok(holdall_tensor_new(HOLDALL_INT32, 1, (int64_t[]){3}, &tensor, NULL));
    return tensor;
}

static void pushing_a_tensor_adds_a_reference_of_luas_own(void **state)
{
    (void)state;
    lua_State *L = new_state();
    holdall_tensor *tensor = new_vector();
    assert_ok(holdall_lua_push_tensor(L, tensor, NULL));
    assert_int_equal(lua_gettop(L), 1);
    assert_int_equal(tensor_references(tensor), 2);
    assert_ptr_equal(holdall_lua_test_tensor(L, -1), tensor);
    lua_setglobal(L, "vector");
    run(L, "assert(require('holdall').is_tensor(vector)); vector[3] = 7");
    lua_close(L);
    assert_int_equal(((int32_t *)holdall_tensor_data(tensor))[2], 7);
    assert_int_equal(tensor_references(tensor), 1);
    holdall_tensor_release(tensor);
}

static int count_elements(lua_State *L)
{
    lua_pushinteger(L, holdall_tensor_count(holdall_lua_check_tensor(L, 1)));
    return 1;
}

static void test_gives_null_and_check_raises_for_what_is_no_tensor(void **state)
{
    (void)state;
    lua_State *L = new_state();
    run(L, "return io.stdout");
    assert_null(holdall_lua_test_tensor(L, 1));
    assert_null(holdall_lua_test_message(L, 1));
    assert_null(holdall_lua_test_tensor(L, 5));
    assert_ok(holdall_lua_encode(L, 0, 0, NULL));
    lua_register(L, "count", count_elements);
    run(L, "local t = require('holdall').tensor('int8', {2, 3})\n"
           "assert(count(t) == 6)\n"
           "assert(select(2, pcall(count, t:storage())):find 'tensor expected, got storage')\n"
           "t:release()\n"
           "assert(select(2, pcall(count, t)):find 'released')\n"
           "return t");
    assert_null(holdall_lua_test_tensor(L, -1));
    lua_close(L);
}

static void a_string_crosses_states_and_code_needs_trust(void **state)
{
    (void)state;
    lua_State *sender = new_state(), *receiver = new_state();
    run(sender, "local n = 41; return function() return n + 1 end, { strip = true }");
    assert_ok(holdall_lua_encode(sender, -2, -1, NULL));
    size_t size;
    const char *bytes = lua_tolstring(sender, 3, &size);

    assert_int_equal(holdall_lua_decode(receiver, bytes, size, 0, NULL), HOLDALL_UNTRUSTED);
    assert_int_equal(holdall_lua_decode(receiver, bytes, size - 1, 0, NULL), HOLDALL_CORRUPT);
    assert_int_equal(holdall_lua_decode(receiver, NULL, 0, 0, NULL), HOLDALL_CORRUPT);
    assert_int_equal(lua_gettop(receiver), 0);
    run(receiver, "return { trusted = true }");
    assert_ok(holdall_lua_decode(receiver, bytes, size, -1, NULL));
    lua_call(receiver, 0, 1);
    assert_int_equal(lua_tointeger(receiver, 2), 42);
    lua_close(sender);
    lua_close(receiver);
}

static void a_message_outlives_its_state_and_shares_its_storages(void **state)
{
    (void)state;
    lua_State *sender = new_state(), *receiver = new_state();
    holdall_tensor *tensor = new_vector();
    holdall_message *message;
    assert_ok(holdall_lua_push_tensor(sender, tensor, NULL));
    assert_ok(holdall_lua_share(sender, -1, 0, &message, NULL));
    assert_int_equal(lua_gettop(sender), 1);
    lua_close(sender);

    assert_ok(holdall_lua_decode_message(receiver, message, 0, NULL));
    assert_ptr_equal(holdall_tensor_data(holdall_lua_test_tensor(receiver, 1)), holdall_tensor_data(tensor));
    assert_ok(holdall_lua_push_message(receiver, message, NULL));
    assert_ptr_equal(holdall_lua_test_message(receiver, 2), message);
    holdall_message_release(message);
    lua_setglobal(receiver, "message");
    run(receiver, "return message:handle(), { trusted = true }");
    assert_ok(holdall_lua_decode(receiver, lua_tostring(receiver, 2), lua_objlen(receiver, 2), 3, NULL));
    assert_ptr_equal(holdall_tensor_data(holdall_lua_test_tensor(receiver, 4)), holdall_tensor_data(tensor));
    lua_close(receiver);
    assert_int_equal(tensor_references(tensor), 1);
    holdall_tensor_release(tensor);
}

static void lua_errors_come_back_as_statuses(void **state)
{
    (void)state;
    lua_State *L = new_state();
    holdall_error error;
    holdall_message *message;
    run(L, "return { job = newproxy() }, { colour = 1 }, { replace = function() error {} end }");
    assert_int_equal(holdall_lua_share(L, 1, 0, &message, &error), HOLDALL_UNSENDABLE);
    assert_int_equal(error.status, HOLDALL_UNSENDABLE);
    assert_ptr_equal(strstr(error.message, "holdall: unsendable: a"), error.message);
    assert_non_null(strstr(error.message, "value.job"));
    assert_int_equal(holdall_lua_encode(L, 2, 2, &error), HOLDALL_INVALID);
    assert_non_null(strstr(error.message, "colour"));
    assert_int_equal(holdall_lua_encode(L, 1, 3, &error), HOLDALL_INVALID);
    assert_int_equal(lua_gettop(L), 3);
    lua_close(L);
}

static void a_state_that_cannot_load_holdall_gives_a_status(void **state)
{
    (void)state;
    lua_State *L = luaL_newstate();
    holdall_error error;
    assert_int_equal(holdall_lua_decode(L, "", 0, 0, &error), HOLDALL_INVALID);
    assert_non_null(strstr(error.message, "luaL_openlibs"));
    luaL_openlibs(L);
    lua_settop(L, 0);
    run(L, "path, package.path, package.cpath = package.path, '', ''");
    assert_int_equal(holdall_lua_encode(L, 0, 0, &error), HOLDALL_INVALID);
    assert_non_null(strstr(error.message, "module 'holdall' not found"));
    run(L, "package.path = path");
    assert_ok(holdall_lua_encode(L, 0, 0, NULL));
    lua_close(L);
}

static int suspend(lua_State *L)
{
    return lua_yield(L, 0);
}

static void a_coroutine_that_c_code_has_suspended_or_prepared_is_refused(void **state)
{
    (void)state;
    lua_State *L = new_state();
    assert_ok(holdall_lua_encode(L, 0, 0, NULL));
    lua_register(L, "suspend", suspend);
    lua_State *prepared = lua_newthread(L);
    lua_pushcfunction(prepared, suspend);
    lua_pushinteger(prepared, 1);
    lua_setglobal(L, "prepared");
    run(L, "local waiting = coroutine.create(function() suspend() return 7 end)\n"
           "coroutine.resume(waiting)\n"
           "local what = require('holdall.core').tuned and ' that C code has suspended or prepared' or ''\n"
           "for _, co in ipairs { waiting, prepared } do\n"
           "  local _, raised = pcall(require('holdall').encode, { job = co })\n"
           "  assert(raised:find('unsendable: a coroutine' .. what .. ' at value.job'), raised)\n"
           "end\n"
           "assert(select(2, coroutine.resume(waiting)) == 7)");
    lua_close(L);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushing_a_tensor_adds_a_reference_of_luas_own),
        cmocka_unit_test(test_gives_null_and_check_raises_for_what_is_no_tensor),
        cmocka_unit_test(a_string_crosses_states_and_code_needs_trust),
        cmocka_unit_test(a_message_outlives_its_state_and_shares_its_storages),
        cmocka_unit_test(lua_errors_come_back_as_statuses),
        cmocka_unit_test(a_state_that_cannot_load_holdall_gives_a_status),
        cmocka_unit_test(a_coroutine_that_c_code_has_suspended_or_prepared_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
