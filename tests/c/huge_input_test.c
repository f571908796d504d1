/* Claims that are true, but more than Lua can hold. The input is untouched pages, so it takes no memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/big_endian.h"
#include "core/message/envelope.h"
#include "lua/decode/decode.h"

enum {
    STR_32 = 0xdb,
    ARRAY_32 = 0xdd,
    MAP_32 = 0xdf,
    HEADER_SIZE = 5
};

static int decode(lua_State *L)
{
    const buffer *input = lua_touserdata(L, 1);
    decode_string(L, codec_state_get(L), input->data, input->size, &DECODE_DEFAULTS);
    return 0;
}

static void check_refused(uint8_t type, size_t count, const char *fault)
{
    buffer input = {.size = ENVELOPE_HEADER_SIZE + HEADER_SIZE + (type == MAP_32 ? 2 * count : count)};
    input.data = mmap(NULL, input.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(input.data, MAP_FAILED);
    input.data[ENVELOPE_HEADER_SIZE] = type;
    big_endian_store(input.data + ENVELOPE_HEADER_SIZE + 1, 4, count);
    envelope_seal_plain(input.data, input.size);
    lua_State *L = luaL_newstate();
    assert_int_equal(lua_cpcall(L, decode, &input), LUA_ERRRUN);
    assert_non_null(strstr(lua_tostring(L, -1), fault));
    lua_close(L);
    munmap(input.data, input.size);
}

static void what_is_larger_than_lua_allows_is_corrupt(void **state)
{
    (void)state;
    check_refused(STR_32, 0x7fffff00, "corrupt: a string longer than Lua's");
    check_refused(ARRAY_32, (1 << 27) + 1, "corrupt: a table larger than Lua's");
    check_refused(MAP_32, (1 << 26) + 1, "corrupt: a table larger than Lua's");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_larger_than_lua_allows_is_corrupt)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
