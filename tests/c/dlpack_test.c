#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlpack/dlpack.h>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"

#define assert_ok(call) assert_int_equal(call, HOLDALL_OK)

static int deletions;
static float values[] = {0, 1, 2, 3, 4, 5};
static int64_t shape[] = {2, 3};

static void count_deletion(DLManagedTensor *managed)
{
    (void)managed;
    deletions++;
}

static DLManagedTensor matrix(void)
{
    deletions = 0;
    return (DLManagedTensor){{values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0}, NULL, count_deletion};
}

static void an_import_follows_negative_strides_and_is_deleted_once(void **state)
{
    (void)state;
    DLManagedTensor managed = matrix();
    managed.dl_tensor.strides = (int64_t[]){-3, 1};
    managed.dl_tensor.byte_offset = 3 * sizeof(float);
    holdall_tensor *tensor, *clone;
    assert_ok(holdall_tensor_from_dlpack(&managed, &tensor, NULL));
    assert_ok(holdall_tensor_new_clone(tensor, &clone, NULL));
    assert_memory_equal(holdall_tensor_data(clone), ((float[]){3, 4, 5, 0, 1, 2}), 6 * sizeof(float));
    holdall_tensor_release(clone);
    assert_ptr_equal(holdall_storage_data(holdall_tensor_storage(tensor)), values);
    assert_int_equal(holdall_storage_size(holdall_tensor_storage(tensor)), sizeof values);
    assert_int_equal(deletions, 0);
    holdall_tensor_release(tensor);
    assert_int_equal(deletions, 1);
}

static void a_refused_import_stays_the_callers(void **state)
{
    (void)state;
    DLManagedTensor wrong[] = {matrix(), matrix(), matrix(), matrix(), matrix(), matrix()};
    wrong[0].dl_tensor.device.device_type = kDLCUDA;
    wrong[1].dl_tensor.dtype.lanes = 4;
    wrong[2].dl_tensor.byte_offset = 1;
    wrong[3].dl_tensor.ndim = -1;
    wrong[4].dl_tensor.data = NULL;
    wrong[5].dl_tensor.strides = (int64_t[]){INT64_MIN, 1};
    for (int i = 0; i < 6; i++) {
        holdall_tensor *tensor;
        assert_int_equal(holdall_tensor_from_dlpack(&wrong[i], &tensor, NULL),
                         i < 2 ? HOLDALL_INCOMPATIBLE : HOLDALL_INVALID);
    }
    assert_int_equal(deletions, 0);
}

static void an_export_describes_the_view_and_outlives_it(void **state)
{
    (void)state;
    DLManagedTensor managed = matrix(), *exported;
    holdall_tensor *tensor, *column;
    assert_ok(holdall_tensor_from_dlpack(&managed, &tensor, NULL));
    assert_ok(holdall_tensor_new_select(tensor, 1, 2, &column, NULL));
    assert_ok(holdall_tensor_to_dlpack(column, &exported, NULL));
    holdall_tensor_release(tensor);
    holdall_tensor_release(column);
    const DLTensor *view = &exported->dl_tensor;
    assert_ptr_equal((char *)view->data + view->byte_offset, values + 2);
    assert_true(view->ndim == 1 && view->shape[0] == 2 && view->strides[0] == 3);
    assert_true(view->dtype.code == kDLFloat && view->dtype.bits == 32 && view->device.device_type == kDLCPU);
    assert_int_equal(deletions, 0);
    exported->deleter(exported);
    assert_int_equal(deletions, 1);
}

static void every_dtype_comes_back_even_when_empty(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * DTYPE_COUNT; i++) {
        holdall_tensor *tensor, *back;
        DLManagedTensor *exported;
        assert_ok(holdall_tensor_new((holdall_dtype)(i / 2), 1, (int64_t[]){i % 2}, &tensor, NULL));
        assert_ok(holdall_tensor_to_dlpack(tensor, &exported, NULL));
        assert_ok(holdall_tensor_from_dlpack(exported, &back, NULL));
        assert_int_equal(holdall_tensor_dtype(back), i / 2);
        assert_int_equal(holdall_tensor_count(back), i % 2);
        holdall_tensor_release(back);
        assert_int_equal(tensor_references(tensor), 1);
        holdall_tensor_release(tensor);
    }
}

static void read_only_memory_needs_the_versioned_form_and_stays_so(void **state)
{
    (void)state;
    holdall_storage *storage;
    holdall_tensor *tensor, *back;
    DLManagedTensor *unversioned;
    struct DLManagedTensorVersioned *versioned;
    assert_ok(holdall_storage_wrap_read_only(values, sizeof values, NULL, NULL, &storage, NULL));
    assert_ok(tensor_new_covering(storage, HOLDALL_FLOAT32, &tensor, NULL));
    assert_int_equal(holdall_tensor_to_dlpack(tensor, &unversioned, NULL), HOLDALL_INVALID);
    assert_ok(holdall_tensor_to_dlpack_versioned(tensor, &versioned, NULL));

    uint32_t *major_version = (uint32_t *)versioned;
    ++*major_version;
    assert_int_equal(holdall_tensor_from_dlpack_versioned(versioned, &back, NULL), HOLDALL_INCOMPATIBLE);
    --*major_version;
    assert_ok(holdall_tensor_from_dlpack_versioned(versioned, &back, NULL));
    assert_int_equal(holdall_tensor_fill(back, 1, NULL), HOLDALL_INVALID);
    holdall_tensor_release(back);
    holdall_tensor_release(tensor);
    holdall_storage_release(storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_import_follows_negative_strides_and_is_deleted_once),
        cmocka_unit_test(a_refused_import_stays_the_callers),
        cmocka_unit_test(an_export_describes_the_view_and_outlives_it),
        cmocka_unit_test(every_dtype_comes_back_even_when_empty),
        cmocka_unit_test(read_only_memory_needs_the_versioned_form_and_stays_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
