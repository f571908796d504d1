/* msgpack-c's unpacker reads what the encoder writes, and agrees with our own reader on every token. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>
#include <msgpack.h>

#include "core/big_endian.h"
#include "core/message/wire_reader.h"

int luaopen_holdall_core(lua_State *L);

enum {
    SEEDS = 500,
    BEFORE_VALUES = 10 /* in the extension: the checksum, the version and the flags */
};

/* The graphs are small, as the unpacker stops at 32 levels. That of seed 0 has the widest headers. */
static const char source[] = "local holdall, random_graph = require 'holdall', require 'random_graph'\n"
                             "local long, wide = { 5LL, ('x'):rep(7e4), -1e5, -200 }, {}\n"
                             "for i = 5, 7e4 do long[i], wide[-i] = {}, i end\n"
                             "return function(seed)\n"
                             "  if seed == 0 then return holdall.encode { long, long[300], long[7e4], wide } end\n"
                             "  return holdall.encode(random_graph.make(seed, 1 + seed % 12))\n"
                             "end";

static unsigned kinds_seen;

static void check_tag(const msgpack_object *expected, const wire_token *token)
{
    assert_int_equal(expected->type, MSGPACK_OBJECT_EXT);
    assert_int_equal(token->tag, expected->via.ext.type);
    assert_int_equal(token->argument, big_endian_load((const uint8_t *)expected->via.ext.ptr, expected->via.ext.size));
}

static void check_bytes(const wire_token *token, const char *bytes, uint32_t size)
{
    assert_int_equal(token->count, size);
    assert_memory_equal(token->bytes, bytes, size);
}

static void check_value(wire_reader *reader, const msgpack_object *expected) // NOLINT(misc-no-recursion): 32 levels
{
    wire_token token = {0};
    wire_kind kind = wire_read(reader, &token);
    kinds_seen |= 1U << kind;
    const msgpack_object_union *via = &expected->via;
    switch (expected->type) {
    case MSGPACK_OBJECT_NIL: assert_int_equal(kind, WIRE_NIL); break;
    case MSGPACK_OBJECT_BOOLEAN: assert_int_equal(kind, via->boolean ? WIRE_TRUE : WIRE_FALSE); break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        assert_int_equal(kind, WIRE_INTEGER);
        assert_int_equal(token.integer, via->i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        assert_int_equal(kind, WIRE_DOUBLE);
        assert_memory_equal(&token.number, &via->f64, sizeof(double));
        break;
    case MSGPACK_OBJECT_STR:
        assert_int_equal(kind, WIRE_STRING);
        check_bytes(&token, via->str.ptr, via->str.size);
        break;
    case MSGPACK_OBJECT_BIN:
        assert_int_equal(kind, WIRE_BINARY);
        check_bytes(&token, via->bin.ptr, via->bin.size);
        break;
    case MSGPACK_OBJECT_EXT:
        assert_int_equal(kind, WIRE_MARK);
        assert_in_range(token.tag, 0, WIRE_FIRST_FORM - 1);
        check_tag(expected, &token);
        break;
    case MSGPACK_OBJECT_ARRAY: {
        uint32_t first = kind == WIRE_FORM;
        assert_true(kind == WIRE_ARRAY || kind == WIRE_FORM);
        assert_int_equal(first + token.count, via->array.size);
        if (kind == WIRE_FORM) check_tag(via->array.ptr, &token);
        for (uint32_t i = first; i < via->array.size; i++)
            check_value(reader, via->array.ptr + i);
        break;
    }
    case MSGPACK_OBJECT_MAP:
        assert_int_equal(kind, WIRE_MAP);
        assert_int_equal(token.count, via->map.size);
        for (uint32_t i = 0; i < via->map.size; i++) {
            check_value(reader, &via->map.ptr[i].key);
            check_value(reader, &via->map.ptr[i].val);
        }
    }
}

/* The bytes are exactly `count` values in a row. Returns the first, which points into them if it is no container. */
static msgpack_object check_values(const char *bytes, size_t size, size_t count)
{
    wire_reader reader = wire_reader_start((const uint8_t *)bytes, size, count);
    msgpack_object first = {0};
    msgpack_unpacked parsed;
    msgpack_unpacked_init(&parsed);
    for (size_t offset = 0, i = 0; i < count; i++) {
        assert_int_equal(msgpack_unpack_next(&parsed, bytes, size, &offset), MSGPACK_UNPACK_SUCCESS);
        check_value(&reader, &parsed.data);
        assert_ptr_equal(reader.at, bytes + offset);
        if (i == 0) first = parsed.data;
    }
    assert_int_equal(reader.spare, 0);
    msgpack_unpacked_destroy(&parsed);
    return first;
}

static void check_envelope(const char *bytes, size_t size)
{
    msgpack_unpacked parsed;
    msgpack_unpacked_init(&parsed);
    size_t offset = 0;
    assert_int_equal(msgpack_unpack_next(&parsed, bytes, size, &offset), MSGPACK_UNPACK_SUCCESS);
    assert_int_equal(offset, size);
    assert_int_equal(parsed.data.type, MSGPACK_OBJECT_EXT);
    msgpack_object_ext inside = parsed.data.via.ext;
    assert_int_equal(inside.type, 'h');
    int has_tensors = inside.ptr[BEFORE_VALUES - 1] == 1;
    msgpack_object first = check_values(inside.ptr + BEFORE_VALUES, inside.size - BEFORE_VALUES, has_tensors ? 3 : 1);
    if (has_tensors) check_values(first.via.bin.ptr, first.via.bin.size, 1);
    msgpack_unpacked_destroy(&parsed);
}

static void both_readers_see_the_same_tokens_in_random_graphs(void **state)
{
    (void)state;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_findtable(L, LUA_REGISTRYINDEX, "_PRELOAD", 1);
    lua_pushcfunction(L, luaopen_holdall_core);
    lua_setfield(L, -2, "holdall.core");
    if (luaL_dostring(L, source)) fail_msg("%s", lua_tostring(L, -1));
    for (int seed = 0; seed <= SEEDS; seed++) {
        lua_pushvalue(L, -1);
        lua_pushinteger(L, seed);
        if (lua_pcall(L, 1, 1, 0) != 0) fail_msg("%s", lua_tostring(L, -1));
        check_envelope(lua_tostring(L, -1), lua_objlen(L, -1));
        lua_pop(L, 1);
    }
    lua_close(L);
    for (wire_kind kind = WIRE_NIL; kind <= WIRE_FORM; kind++)
        assert_true(kinds_seen >> kind & 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_readers_see_the_same_tokens_in_random_graphs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
