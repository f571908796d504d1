#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "core/tensor/tensor.h"

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})

enum {
    CELLS = 512, /* int16 elements in the storage of the random tests, each holding its own index at first */
    ROUNDS = 20000
};

static holdall_storage *storage;
static int16_t *cells;

static int make_storage(void **state)
{
    (void)state;
    if (holdall_storage_new(CELLS * sizeof *cells, &storage, NULL) != HOLDALL_OK) return -1;
    cells = holdall_storage_data(storage);
    return 0;
}

static int release_storage(void **state)
{
    (void)state;
    holdall_storage_release(storage);
    return 0;
}

static void number_cells(void)
{
    for (int i = 0; i < CELLS; i++)
        cells[i] = (int16_t)i;
}

static int64_t random_below(int64_t limit)
{
    static int64_t seed = 12345;
    seed = seed * 16807 % 2147483647;
    return seed % limit;
}

/* Strides are often those that let dimensions merge, and else anything from -6 to 6. */
static holdall_tensor *random_view(int rank, const int64_t *shape)
{
    for (;;) {
        int64_t strides[4], next = 1;
        for (int i = rank - 1; i >= 0; i--) {
            strides[i] = random_below(2) ? next : random_below(13) - 6;
            next = strides[i] * shape[i];
        }
        holdall_tensor *view;
        size_t offset = (size_t)random_below(CELLS) * sizeof *cells;
        if (holdall_tensor_new_view(storage, HOLDALL_INT16, offset, rank, shape, strides, &view, NULL) == HOLDALL_OK)
            return view;
    }
}

static int random_shape(int64_t *shape)
{
    int rank = (int)random_below(5);
    for (int i = 0; i < rank; i++)
        shape[i] = 1 + random_below(4);
    return rank;
}

/* The oracle: which cell is the element with this number. */
static int64_t cell_of(const holdall_tensor *view, int64_t number)
{
    int64_t cell = (int64_t)(holdall_tensor_offset(view) / sizeof *cells);
    for (int i = holdall_tensor_rank(view) - 1; i >= 0; i--) {
        cell += number % holdall_tensor_shape(view)[i] * holdall_tensor_strides(view)[i];
        number /= holdall_tensor_shape(view)[i];
    }
    return cell;
}

static holdall_status try_view(size_t offset, int rank, const int64_t *shape, const int64_t *strides)
{
    holdall_tensor *view = NULL;
    holdall_status status = holdall_tensor_new_view(storage, HOLDALL_INT16, offset, rank, shape, strides, &view, NULL);
    holdall_tensor_release(view);
    return status;
}

static void a_view_may_reach_the_edges_of_its_storage(void **state)
{
    (void)state;
    assert_int_equal(try_view(0, 1, SIZES(CELLS), NULL), HOLDALL_OK);
    assert_int_equal(try_view(1022, 1, SIZES(CELLS), SIZES(-1)), HOLDALL_OK);
    assert_int_equal(try_view(1022, 0, NULL, NULL), HOLDALL_OK);
    assert_int_equal(try_view(1024, 2, SIZES(0, 9999), NULL), HOLDALL_OK);
    assert_int_equal(try_view(0, 1, SIZES(TENSOR_MAX_COUNT), SIZES(0)), HOLDALL_OK);
}

static void a_view_outside_its_storage_is_refused(void **state)
{
    (void)state;
    assert_int_equal(try_view(2, 1, SIZES(CELLS), NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(1020, 1, SIZES(CELLS), SIZES(-1)), HOLDALL_INVALID);
    assert_int_equal(try_view(1024, 0, NULL, NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(1026, 1, SIZES(0), NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(SIZE_MAX - 1, 1, SIZES(2), NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(1, 1, SIZES(1), NULL), HOLDALL_INVALID);
}

static void sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    const int64_t huge = TENSOR_MAX_COUNT;
    assert_int_equal(try_view(0, 1, SIZES(huge + 1), SIZES(0)), HOLDALL_INVALID);
    assert_int_equal(try_view(0, 3, SIZES(0, huge, huge), NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(0, 1, SIZES(1025), SIZES(huge)), HOLDALL_INVALID);
    assert_int_equal(try_view(0, 2, SIZES(513, 513), SIZES(huge, huge)), HOLDALL_INVALID);
    assert_int_equal(try_view(0, 1, SIZES(1), SIZES(INT64_MIN)), HOLDALL_INVALID);
    assert_int_equal(try_view(0, 2, SIZES(-1, -1), NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(0, -1, NULL, NULL), HOLDALL_INVALID);
    assert_int_equal(try_view(0, HOLDALL_MAX_RANK + 1, SIZES(1), NULL), HOLDALL_INVALID);
}

static void a_misaligned_block_takes_only_bytes(void **state)
{
    (void)state;
    holdall_storage *odd;
    holdall_tensor *view;
    holdall_error error;
    assert_int_equal(holdall_storage_wrap((uint8_t *)cells + 1, 8, NULL, NULL, &odd, NULL), HOLDALL_OK);
    assert_int_equal(tensor_new_covering(odd, HOLDALL_FLOAT32, &view, &error), HOLDALL_INVALID);
    assert_non_null(strstr(error.message, "misaligned"));
    assert_int_equal(tensor_new_covering(odd, HOLDALL_UINT8, &view, NULL), HOLDALL_OK);
    holdall_tensor_release(view);
    holdall_storage_release(odd);
}

static void derived_views_check_their_arguments(void **state)
{
    (void)state;
    holdall_tensor *matrix, *view;
    assert_int_equal(holdall_tensor_new(HOLDALL_INT8, 2, SIZES(2, 3), &matrix, NULL), HOLDALL_OK);
    assert_int_equal(holdall_tensor_new_select(matrix, 2, 0, &view, NULL), HOLDALL_INVALID);
    assert_int_equal(holdall_tensor_new_select(matrix, 1, 3, &view, NULL), HOLDALL_INVALID);
    assert_int_equal(holdall_tensor_new_narrow(matrix, 1, -1, 1, &view, NULL), HOLDALL_INVALID);
    assert_int_equal(holdall_tensor_new_narrow(matrix, 1, 1, INT64_MAX, &view, NULL), HOLDALL_INVALID);
    assert_int_equal(holdall_tensor_new_transpose(matrix, 0, -1, &view, NULL), HOLDALL_INVALID);
    holdall_tensor_release(matrix);
}

static void a_clone_has_the_elements_of_any_view(void **state)
{
    (void)state;
    number_cells();
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[4];
        holdall_tensor *view = random_view(random_shape(shape), shape), *clone;
        assert_int_equal(holdall_tensor_new_clone(view, &clone, NULL), HOLDALL_OK);
        for (int64_t i = 0; i < holdall_tensor_count(view); i++)
            assert_int_equal(((int16_t *)holdall_tensor_data(clone))[i], cell_of(view, i));
        holdall_tensor_release(clone);
        holdall_tensor_release(view);
    }
}

static void copy_and_fill_write_their_view_and_nothing_else(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[4];
        int rank = random_shape(shape);
        holdall_tensor *to = random_view(rank, shape), *from = random_view(rank, shape);
        bool fills = round % 2;
        int16_t expected[CELLS];
        number_cells();
        memcpy(expected, cells, sizeof expected);
        for (int64_t i = 0; i < holdall_tensor_count(to); i++)
            expected[cell_of(to, i)] = (int16_t)(fills ? -1 : cell_of(from, i));
        assert_int_equal(fills ? holdall_tensor_fill(to, -1, NULL) : holdall_tensor_copy(to, from, NULL), HOLDALL_OK);
        assert_memory_equal(cells, expected, sizeof expected);
        holdall_tensor_release(to);
        holdall_tensor_release(from);
    }
}

static void reshape_keeps_the_order_of_elements(void **state)
{
    (void)state;
    int strided_successes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[4], new_shape[4];
        holdall_tensor *view = random_view(random_shape(shape), shape), *reshaped = NULL;
        if (holdall_tensor_new_reshape(view, random_shape(new_shape), new_shape, &reshaped, NULL) == HOLDALL_OK) {
            strided_successes += !tensor_is_contiguous(view);
            for (int64_t i = 0; i < holdall_tensor_count(view); i++)
                assert_int_equal(cell_of(reshaped, i), cell_of(view, i));
        }
        holdall_tensor_release(reshaped);
        holdall_tensor_release(view);
    }
    assert_true(strided_successes > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_may_reach_the_edges_of_its_storage),
        cmocka_unit_test(a_view_outside_its_storage_is_refused),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(a_misaligned_block_takes_only_bytes),
        cmocka_unit_test(derived_views_check_their_arguments),
        cmocka_unit_test(a_clone_has_the_elements_of_any_view),
        cmocka_unit_test(copy_and_fill_write_their_view_and_nothing_else),
        cmocka_unit_test(reshape_keeps_the_order_of_elements),
    };
    return cmocka_run_group_tests(tests, make_storage, release_storage);
}
