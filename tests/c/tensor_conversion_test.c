/* The vector loops against element.h, bit for bit, for every pair of dtypes and with each set of instructions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "core/tensor/conversion.h"
#include "core/tensor/dtype.h"
#include "core/tensor/element.h"

enum {
    PATTERNS = 1 << 16,
    MOST_SAMPLES = 10 * PATTERNS,
    COMPANY = 67, /* elements around one that is refused: some whole vectors, and a rest */
    GUARD = 0x5a
};

typedef holdall_status (*converter)(holdall_dtype, void *, holdall_dtype, const void *, size_t, holdall_error *);

static const converter converters[] = {conversion_run, conversion_run_portably};

typedef struct {
    _Alignas(DTYPE_MAX_SIZE) uint8_t bytes[MOST_SAMPLES * DTYPE_MAX_SIZE];
} array;

static array samples, accepted, expected, actual;
static holdall_dtype from;
static size_t sample_count, powers_begin, powers_end; /* the samples next to powers of two */

static uint64_t random_bits(void)
{
    static uint64_t seed = 1;
    seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17;
    return seed;
}

static uint8_t *sample(size_t index)
{
    return samples.bytes + index * holdall_dtype_size(from);
}

static void add_bits(uint64_t bits)
{
    memcpy(sample(sample_count++), (uint64_t[]){bits, 0}, holdall_dtype_size(from));
}

static void add_value(element value)
{
    sample_count += element_store(from, sample(sample_count), &value);
}

/* A float, and the two that are next to it. */
static void add_neighbours(double value)
{
    uint64_t bits = 0;
    assert_true(element_store(from, &bits, &(element){ELEMENT_REAL, .real = value}));
    add_bits(bits - 1), add_bits(bits), add_bits(bits + 1);
}

/* Every value of a 16-bit float, and the ties between them. Those of the 8-bit floats are among float16's values. */
static void add_small_floats(holdall_dtype dtype)
{
    for (unsigned bits = 0; bits < PATTERNS; bits++) {
        double value = element_load(dtype, &bits).real, next = element_load(dtype, &(unsigned){bits + 1}).real;
        if (isinf(next)) next = 2 * value - element_load(dtype, &(unsigned){bits - 1}).real;
        add_value((element){ELEMENT_REAL, .real = value});
        add_neighbours((value + next) / 2);
    }
}

/* Small numbers come first, so that they fill blocks which no large one sends element by element. */
static void add_integers(void)
{
    for (int64_t value = -PATTERNS / 2 - 2; value <= PATTERNS + 2; value++)
        add_value((element){ELEMENT_SIGNED, .integer = value});
    powers_begin = sample_count;
    for (int bit = 0; bit < 64; bit++) {
        for (uint64_t near = (UINT64_C(1) << bit) - 2, left = 5; left > 0; near++, left--) {
            add_value((element){ELEMENT_UNSIGNED, .natural = near});
            add_value((element){ELEMENT_SIGNED, .natural = -near});
        }
    }
    powers_end = sample_count;
}

static void make_samples(void)
{
    size_t size = holdall_dtype_size(from);
    sample_count = powers_end = 0;
    for (uint64_t bits = 0; size <= 2 && bits >> 8 * size == 0; bits++)
        add_bits(bits);
    if (size <= 2) return;
    if (from == HOLDALL_FLOAT32 || from == HOLDALL_FLOAT64) {
        add_small_floats(HOLDALL_FLOAT16);
        add_small_floats(HOLDALL_BFLOAT16);
        add_neighbours(464);
    }
    add_integers();
    for (int i = 0; i < 8192; i++)
        add_bits(random_bits() >> i / 128);
}

/* Alone among zeros, an element decides by itself which way its block goes. */
static void check_alone(holdall_dtype to, size_t index)
{
    _Alignas(DTYPE_MAX_SIZE) uint8_t in[COMPANY * DTYPE_MAX_SIZE] = {0}, out[sizeof in], wanted[sizeof in] = {0};
    size_t place = random_bits() % COMPANY, from_size = holdall_dtype_size(from), to_size = holdall_dtype_size(to);
    memcpy(in + place * from_size, sample(index), from_size);
    element value = element_load(from, sample(index));
    bool fits = element_store(to, wanted + place * to_size, &value);
    assert_true(fits || conversion_may_refuse(to, from));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(converters[i](to, NULL, from, in, COMPANY, NULL), fits ? HOLDALL_OK : HOLDALL_INVALID);
        if (!fits) continue;
        assert_int_equal(converters[i](to, out, from, in, COMPANY, NULL), HOLDALL_OK);
        assert_true(memcmp(out, wanted, COMPANY * to_size) == 0);
    }
}

static void check_pair(holdall_dtype to)
{
    size_t count = 0, from_size = holdall_dtype_size(from), to_size = holdall_dtype_size(to);
    for (size_t i = 0, since_accepted = 0; i < sample_count; i++) {
        element value = element_load(from, sample(i));
        bool fits = element_store(to, expected.bytes + count * to_size, &value);
        if (fits) memcpy(accepted.bytes + count++ * from_size, sample(i), from_size);
        bool is_at_edge = fits ? since_accepted > 0 : since_accepted < 4;
        since_accepted = fits ? 0 : since_accepted + 1;
        if (is_at_edge || i % 509 == 0 || (i >= powers_begin && i < powers_end)) check_alone(to, i);
    }
    for (int i = 0; i < 2; i++) {
        memset(actual.bytes, GUARD, count * to_size + 1);
        assert_int_equal(converters[i](to, NULL, from, accepted.bytes, count, NULL), HOLDALL_OK);
        assert_int_equal(converters[i](to, actual.bytes, from, accepted.bytes, count, NULL), HOLDALL_OK);
        if (memcmp(actual.bytes, expected.bytes, count * to_size) != 0)
            fail_msg("%s to %s differs in converter %d", holdall_dtype_name(from), holdall_dtype_name(to), i);
        assert_int_equal(actual.bytes[count * to_size], GUARD);
    }
}

static void arrays_convert_and_are_refused_as_their_elements_are(void **state)
{
    (void)state;
    for (from = 0; from < (int)DTYPE_COUNT; from++) {
        make_samples();
        for (holdall_dtype to = 0; to < (int)DTYPE_COUNT; to++)
            if (to != from) check_pair(to);
    }
}

static void the_first_element_that_is_refused_is_named(void **state)
{
    (void)state;
    static const float values[3000] = {[2000] = 2.5F, [2001] = 256};
    holdall_error error;
    assert_int_equal(conversion_run(HOLDALL_UINT8, NULL, HOLDALL_FLOAT32, values, 3000, &error), HOLDALL_INVALID);
    assert_non_null(strstr(error.message, "uint8 cannot hold 2.5"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_convert_and_are_refused_as_their_elements_are),
        cmocka_unit_test(the_first_element_that_is_refused_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
