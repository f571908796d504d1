/* `copy` and `take` between random views that span several tiles, against a loop over their elements. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"

enum {
    MOST_RANK = 4,
    MOST_ELEMENTS = 30000,
    ROUNDS = 1500
};

static int64_t random_below(int64_t limit)
{
    static int64_t seed = 12345;
    seed = seed * 16807 % 2147483647;
    return seed % limit;
}

static int random_shape(int64_t *shape)
{
    static const int64_t limits[] = {4, 20, 200, 6000};
    for (;;) {
        int rank = 1 + (int)random_below(MOST_RANK);
        int64_t count = 1;
        for (int i = 0; i < rank; i++)
            count *= shape[i] = 1 + random_below(limits[random_below(4)]);
        if (count <= MOST_ELEMENTS) return rank;
    }
}

/* On a zeroed storage that it just fits: with dimensions in any order, and now and then reversed or spaced out. */
static holdall_tensor *random_view(holdall_dtype dtype, int rank, const int64_t *shape)
{
    int64_t strides[MOST_RANK] = {0}, next = 1;
    bool is_permuted = random_below(2);
    for (int left = rank; left > 0; left--) {
        int i = left - 1;
        while (is_permuted && strides[i = (int)random_below(rank)] != 0)
            continue;
        next += random_below(8) == 0;
        strides[i] = random_below(8) == 0 ? -next : next;
        next *= shape[i];
    }
    size_t offset, size;
    holdall_storage *storage;
    holdall_tensor *view;
    assert_int_equal(tensor_measure_view(dtype, rank, shape, strides, &offset, &size, NULL), HOLDALL_OK);
    assert_int_equal(holdall_storage_new(size, &storage, NULL), HOLDALL_OK);
    assert_int_equal(holdall_tensor_new_view(storage, dtype, offset, rank, shape, strides, &view, NULL), HOLDALL_OK);
    holdall_storage_release(storage);
    return view;
}

/* The address of an element, by its number in the row-major order of `shape`. `picks`, from 1, may be null. */
static uint8_t *address_of(const holdall_tensor *view, const int64_t *shape, int64_t number, int dimension,
                           const int64_t *picks)
{
    int64_t distance = 0;
    for (int i = holdall_tensor_rank(view) - 1; i >= 0; number /= shape[i--]) {
        int64_t index = number % shape[i];
        distance += (picks && i == dimension ? picks[index] - 1 : index) * holdall_tensor_strides(view)[i];
    }
    return (uint8_t *)holdall_tensor_data(view) + distance * (int64_t)holdall_dtype_size(holdall_tensor_dtype(view));
}

static void store(const holdall_tensor *view, int64_t number, int64_t value)
{
    uint8_t *address = address_of(view, holdall_tensor_shape(view), number, 0, NULL);
    assert_true(element_store(holdall_tensor_dtype(view), address, &(element){ELEMENT_SIGNED, .integer = value}));
}

static holdall_tensor *random_source(holdall_dtype dtype, int rank, const int64_t *shape)
{
    holdall_tensor *view = random_view(dtype, rank, shape);
    for (int64_t i = 0; i < holdall_tensor_count(view); i++)
        store(view, i, 1 + random_below(255));
    return view;
}

/* One of each size. */
static holdall_dtype random_dtype(void)
{
    static const holdall_dtype dtypes[] = {HOLDALL_UINT8, HOLDALL_INT16, HOLDALL_FLOAT32, HOLDALL_INT64,
                                           HOLDALL_COMPLEX128};
    return dtypes[random_below(5)];
}

/* Compares, and then clears the target's elements, to see that nothing between them was written. */
static void check_and_release(holdall_tensor *to, holdall_tensor *from, int dimension, const int64_t *picks)
{
    const int64_t *shape = holdall_tensor_shape(to);
    size_t size = holdall_dtype_size(holdall_tensor_dtype(to));
    for (int64_t i = 0; i < holdall_tensor_count(to); i++) {
        uint8_t wanted[DTYPE_MAX_SIZE], *found = address_of(to, shape, i, 0, NULL);
        element value = element_load(holdall_tensor_dtype(from), address_of(from, shape, i, dimension, picks));
        assert_true(element_store(holdall_tensor_dtype(to), wanted, &value) && memcmp(found, wanted, size) == 0);
        memset(found, 0, size);
    }
    const uint8_t *bytes = holdall_storage_data(holdall_tensor_storage(to));
    assert_true(bytes[0] == 0 && memcmp(bytes, bytes + 1, holdall_storage_size(holdall_tensor_storage(to)) - 1) == 0);
    holdall_tensor_release(to);
    holdall_tensor_release(from);
}

static void copy_writes_each_element_to_its_place_in_any_layout(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[MOST_RANK];
        int rank = random_shape(shape);
        holdall_tensor *from = random_source(random_dtype(), rank, shape);
        holdall_tensor *to = random_view(round % 2 ? random_dtype() : holdall_tensor_dtype(from), rank, shape);
        assert_int_equal(holdall_tensor_copy(to, from, NULL), HOLDALL_OK);
        check_and_release(to, from, 0, NULL);
    }
}

static void take_writes_each_slice_to_its_place_in_any_layout(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[MOST_RANK];
        int rank = random_shape(shape), dimension = (int)random_below(rank);
        holdall_tensor *to = round % 2 ? random_view(random_dtype(), rank, shape) : NULL, *indices;
        assert_int_equal(holdall_tensor_new(HOLDALL_INT64, 1, &shape[dimension], &indices, NULL), HOLDALL_OK);
        shape[dimension] = 1 + random_below(shape[dimension] + 2);
        holdall_tensor *from = random_source(random_dtype(), rank, shape);
        for (int64_t i = 0; i < holdall_tensor_count(indices); i++)
            store(indices, i, 1 + random_below(shape[dimension]));
        assert_int_equal(tensor_take(from, dimension, indices, &to, NULL), HOLDALL_OK);
        check_and_release(to, from, dimension, holdall_tensor_data(indices));
        holdall_tensor_release(indices);
    }
}

static void one_refused_element_anywhere_leaves_the_whole_target_as_it_was(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS / 5; round++) {
        int64_t shape[MOST_RANK];
        int rank = random_shape(shape);
        holdall_tensor *from = random_source(HOLDALL_FLOAT32, rank, shape);
        holdall_tensor *to = random_view(HOLDALL_UINT8, rank, shape);
        store(from, random_below(holdall_tensor_count(from)), 256);
        assert_int_equal(holdall_tensor_copy(to, from, NULL), HOLDALL_INVALID);
        assert_int_equal(holdall_tensor_fill(from, 0, NULL), HOLDALL_OK);
        check_and_release(to, from, 0, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copy_writes_each_element_to_its_place_in_any_layout),
        cmocka_unit_test(take_writes_each_slice_to_its_place_in_any_layout),
        cmocka_unit_test(one_refused_element_anywhere_leaves_the_whole_target_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
