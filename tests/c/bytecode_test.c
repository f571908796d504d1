/* The scanner of dumps and the factory, against the VM's own dumps and its own loader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>

#include "core/bytecode/factory.h"
#include "core/bytecode/variable_uses.h"

enum {
    FLAGS_AT = 4,
    PROTOTYPE_BIT_OPERATORS = 0x80,
    FIRST_BIT_OPERATOR = 89
};

/* A function with an upvalue from a slot and one from an upvalue, a child, and every kind of constant. */
static const char sample[] = "local far = 1\n"
                             "return (function() local a, b, near = 1, 2, 3\n"
                             "return function()\n"
                             "  total = { 1.5, -7, 'text', key = true }, 5LL, 6ULL, 2i, 0.25\n"
                             "  return function() return scale * far * near end\n"
                             "end end)()";

static lua_State *L;
static bytecode code;
static buffer output;

static int set_up(void **state)
{
    (void)state;
    L = luaL_newstate();
    luaL_openlibs(L);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    bytecode_free(&code);
    buffer_free(&output);
    lua_close(L);
    return 0;
}

/* The dump stays on the stack. */
static void parse_sample(bool strip)
{
    assert_int_equal(luaL_dostring(L, "return string.dump"), 0);
    assert_int_equal(luaL_loadbuffer(L, sample, sizeof sample - 1, "@sample.lua"), 0);
    lua_call(L, 0, 1);
    lua_pushboolean(L, strip);
    lua_call(L, 2, 1);
    assert_int_equal(bytecode_parse((const uint8_t *)lua_tostring(L, -1), lua_objlen(L, -1), &code, NULL), HOLDALL_OK);
}

static void assert_text(bytecode_text text, const char *expected, size_t size)
{
    assert_int_equal(text.size, size);
    assert_memory_equal(text.data, expected, size);
}

static void a_dump_shows_its_source_and_upvalues_unless_stripped(void **state)
{
    (void)state;
    parse_sample(false);
    assert_text(code.source, "@sample.lua", 11);
    assert_int_equal(BUFFER_COUNT(bytecode_prototype, &code.prototypes), 2);
    assert_int_equal(bytecode_root(&code)->first_line, 3);
    assert_text(bytecode_root(&code)->upvalue_names, "far\0near", 9);
    assert_null(bytecode_constant_at(&code, bytecode_root(&code), bytecode_root(&code)->constant_count));
    parse_sample(true);
    assert_int_equal(bytecode_root(&code)->upvalue_count, 2);
    assert_int_equal(code.source.size + bytecode_root(&code)->upvalue_names.size, 0);
}

/* Nested functions first, as in the dump. */
static void note_globals(const bytecode *scanned)
{
    buffer uses = {0};
    assert_true(variable_uses_find(scanned, &uses));
    for (size_t i = BUFFER_COUNT(variable_use, &uses); i-- > 0;) {
        const variable_use *use = BUFFER_ITEMS(variable_use, &uses) + i;
        if (!use->global.data) continue;
        assert_true(buffer_append(&output, use->action == USE_ASSIGNS ? "=" : " ", 1) &&
                    buffer_append(&output, use->global.data, use->global.size));
    }
    buffer_free(&uses);
}

static void globals_are_found_in_nested_functions_too(void **state)
{
    (void)state;
    parse_sample(true);
    note_globals(&code);
    assert_text((bytecode_text){(const char *)output.data, output.size}, " scale=total", 12);
}

/* On a block of exactly that size, so that a sanitizer sees any read past it. */
static holdall_status parse_changed(size_t size, size_t at, uint8_t byte)
{
    uint8_t *copy = malloc(size);
    assert_non_null(copy);
    memcpy(copy, code.dump, size);
    copy[at] = byte;
    bytecode changed = {0};
    holdall_status status = bytecode_parse(copy, size, &changed, NULL);
    if (status == HOLDALL_OK) note_globals(&changed);
    bytecode_free(&changed);
    free(copy);
    return status;
}

static void a_cut_dump_is_corrupt_and_a_foreign_one_incompatible(void **state)
{
    (void)state;
    parse_sample(false);
    for (size_t size = 1; size < code.size; size++)
        assert_int_equal(parse_changed(size, 0, code.dump[0]), HOLDALL_CORRUPT);
    assert_int_equal(parse_changed(code.size, 2, 'u'), HOLDALL_INCOMPATIBLE);
    assert_int_equal(parse_changed(code.size, 3, 1), HOLDALL_INCOMPATIBLE);
    assert_int_equal(parse_changed(code.size, FLAGS_AT, code.flags | BYTECODE_BIG_ENDIAN), HOLDALL_INCOMPATIBLE);
    for (size_t at = FLAGS_AT + 1; at < code.size; at++) {
        holdall_status status = parse_changed(code.size, at, UINT8_MAX);
        assert_true(status == HOLDALL_OK || status == HOLDALL_CORRUPT);
    }
}

static void a_factory_makes_new_closures_of_the_function(void **state)
{
    (void)state;
    for (int strip = 0; strip <= 1; strip++) {
        parse_sample(strip);
        output.size = 0;
        assert_int_equal(factory_write(&code, &output, NULL), HOLDALL_OK);
        assert_int_equal(luaL_loadbuffer(L, (const char *)output.data, output.size, "factory"), 0);
        lua_setglobal(L, "make");
        assert_int_equal(luaL_dostring(L, "local f = make(); assert(f ~= make()); scale = 2\n"
                                          "debug.setupvalue(f, 1, 3); debug.setupvalue(f, 2, 7); return f()()"),
                         0);
        assert_int_equal(lua_tointeger(L, -1), 42);
    }
}

/* Points `code` at a copy that the test may change. */
static uint8_t *parse_writable_sample(void)
{
    parse_sample(true);
    uint8_t *copy = memcpy(lua_newuserdata(L, code.size), code.dump, code.size);
    assert_int_equal(bytecode_parse(copy, code.size, &code, NULL), HOLDALL_OK);
    return copy;
}

static void a_factory_refuses_an_upvalue_outside_any_function(void **state)
{
    (void)state;
    uint8_t *dump = parse_writable_sample();
    memset(dump + (bytecode_root(&code)->upvalues - dump), UINT8_MAX, 2);
    assert_int_equal(factory_write(&code, &output, NULL), HOLDALL_CORRUPT);
}

static void the_flag_for_bit_operators_stays_only_where_one_is_used(void **state)
{
    (void)state;
    uint8_t *dump = parse_writable_sample();
    const bytecode_prototype *child = BUFFER_ITEMS(bytecode_prototype, &code.prototypes);
    dump[FLAGS_AT] |= BYTECODE_BIT_OPERATORS;
    dump[child->flags_offset] |= PROTOTYPE_BIT_OPERATORS;
    assert_int_equal(factory_write_portable(&code, &output, NULL), HOLDALL_OK);
    assert_memory_equal(output.data, lua_tostring(L, -2), code.size);

    dump[child->instructions - dump] = FIRST_BIT_OPERATOR;
    assert_int_equal(factory_write_portable(&code, &output, NULL), HOLDALL_OK);
    assert_memory_equal(output.data + code.size, dump, code.size);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_dump_shows_its_source_and_upvalues_unless_stripped),
        TEST(globals_are_found_in_nested_functions_too),
        TEST(a_cut_dump_is_corrupt_and_a_foreign_one_incompatible),
        TEST(a_factory_makes_new_closures_of_the_function),
        TEST(a_factory_refuses_an_upvalue_outside_any_function),
        TEST(the_flag_for_bit_operators_stays_only_where_one_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
