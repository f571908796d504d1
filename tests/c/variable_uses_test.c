/* What variable_uses_find says of bytecode that LuaJIT did not write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/bytecode/variable_uses.h"

/* Counts the uses in a stripped function that has one upvalue, and returns the upvalue of this number. */
static size_t count_uses(uint8_t upvalue)
{
    const uint8_t dump[] = {0x1b, 'L', 'J', 2,       0x0a, 17, 0, 0, 1, 1, 0,    0,
                            2,    45,  0,   upvalue, 0,    76, 0, 2, 0, 0, 0xc0, 0};
    bytecode code = {0};
    buffer uses = {0};
    assert_int_equal(bytecode_parse(dump, sizeof dump, &code, NULL), HOLDALL_OK);
    assert_true(variable_uses_find(&code, &uses));
    size_t count = BUFFER_COUNT(variable_use, &uses);
    buffer_free(&uses);
    bytecode_free(&code);
    return count;
}

static void an_upvalue_that_the_function_lacks_has_no_use(void **state)
{
    (void)state;
    assert_int_equal(count_uses(0), 1);
    assert_int_equal(count_uses(1), 0);
    assert_int_equal(count_uses(255), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_upvalue_that_the_function_lacks_has_no_use)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
