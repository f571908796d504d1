#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "core/tensor/element.h"

static const struct {
    holdall_dtype dtype;
    unsigned one, largest_bits;
    double smallest, largest;
} formats[] = {
    {HOLDALL_FLOAT8_E4M3, 0x38, 0x7e, 0x1p-9, 448},
    {HOLDALL_FLOAT8_E5M2, 0x3c, 0x7b, 0x1p-16, 57344},
    {HOLDALL_FLOAT16, 0x3c00, 0x7bff, 0x1p-24, 65504},
    {HOLDALL_BFLOAT16, 0x3f80, 0x7f7f, 0x1p-133, 0x1.fep127},
};

enum {
    FORMATS = sizeof formats / sizeof *formats
};

static double value_of(holdall_dtype dtype, unsigned bits)
{
    return element_load(dtype, &bits).real;
}

static unsigned bits_of(holdall_dtype dtype, double value)
{
    unsigned bits = 0;
    assert_true(element_store(dtype, &bits, &(element){ELEMENT_REAL, .real = value}));
    return bits;
}

static void small_floats_have_their_published_limits(void **state)
{
    (void)state;
    for (int i = 0; i < FORMATS; i++) {
        assert_true(value_of(formats[i].dtype, 1) == formats[i].smallest);
        assert_true(value_of(formats[i].dtype, formats[i].one) == 1);
        assert_true(value_of(formats[i].dtype, formats[i].largest_bits) == formats[i].largest);
    }
}

static void every_gap_between_small_floats_rounds_to_nearest_and_ties_to_even(void **state)
{
    (void)state;
    for (int i = 0; i < FORMATS; i++) {
        holdall_dtype dtype = formats[i].dtype;
        unsigned sign = 1U << (8 * holdall_dtype_size(dtype) - 1);
        for (unsigned bits = 0; bits < formats[i].largest_bits; bits++) {
            double low = value_of(dtype, bits), high = value_of(dtype, bits + 1), tie = (low + high) / 2;
            assert_int_equal(bits_of(dtype, low), bits);
            assert_int_equal(bits_of(dtype, -low), bits | sign);
            assert_int_equal(bits_of(dtype, nextafter(tie, low)), bits);
            assert_int_equal(bits_of(dtype, tie), bits + bits % 2);
            assert_int_equal(bits_of(dtype, nextafter(tie, high)), bits + 1);
        }
    }
}

static void overflow_gives_infinity_or_is_refused_where_there_is_none(void **state)
{
    (void)state;
    assert_int_equal(bits_of(HOLDALL_FLOAT16, 65519.99), 0x7bff);
    assert_int_equal(bits_of(HOLDALL_FLOAT16, 65520), 0x7c00);
    assert_int_equal(bits_of(HOLDALL_FLOAT8_E5M2, -1e300), 0xfc);
    assert_true(value_of(HOLDALL_BFLOAT16, bits_of(HOLDALL_BFLOAT16, INFINITY)) == INFINITY);
    assert_int_equal(bits_of(HOLDALL_FLOAT8_E4M3, 464), 0x7e);
    uint8_t byte = 1;
    assert_false(element_store(HOLDALL_FLOAT8_E4M3, &byte, &(element){ELEMENT_REAL, .real = 465}));
    assert_false(element_store(HOLDALL_FLOAT8_E4M3, &byte, &(element){ELEMENT_REAL, .real = INFINITY}));
    assert_int_equal(byte, 1);
    for (int i = 0; i < FORMATS; i++)
        assert_true(isnan(value_of(formats[i].dtype, bits_of(formats[i].dtype, NAN))));
}

static void a_long_integer_is_rounded_only_once(void **state)
{
    (void)state;
    float single;
    element past_a_tie = {ELEMENT_SIGNED, .integer = -((INT64_C(1) << 60) + (INT64_C(1) << 36) + 1)};
    assert_true(element_store(HOLDALL_FLOAT32, &single, &past_a_tie));
    assert_true(single == -0x1.000002p60F);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_floats_have_their_published_limits),
        cmocka_unit_test(every_gap_between_small_floats_rounds_to_nearest_and_ties_to_even),
        cmocka_unit_test(overflow_gives_infinity_or_is_refused_where_there_is_none),
        cmocka_unit_test(a_long_integer_is_rounded_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
