/* The ownership rules of the Torch7 bridge, against a model of TH that counts its blocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <string.h>

#include "../torch_double/th.h"
#include "core/torch/torch_tensor.h"

static const torch_runtime RUNTIME = {THAlloc, THByteTensor_new, THByteStorage_new, THByteStorage_free, _THError};

static th_storage *storage_of(const char *text)
{
    th_storage *storage = THByteStorage_new();
    storage->count = (ptrdiff_t)strlen(text) + 1;
    storage->data = memcpy(THAlloc(storage->count), text, (size_t)storage->count);
    return storage;
}

static bool resizes(th_storage *storage, ptrdiff_t count)
{
    return th_resize(storage, count, 1) == NULL;
}

static holdall_storage *lend(th_storage *source, torch_purpose purpose)
{
    holdall_storage *storage;
    assert_int_equal(torch_storage_lend(&RUNTIME, source, HOLDALL_UINT8, purpose, &storage, NULL), HOLDALL_OK);
    return storage;
}

static th_storage *borrow(holdall_storage *source, torch_purpose purpose)
{
    th_storage *storage;
    assert_int_equal(torch_storage_borrow(&RUNTIME, source, HOLDALL_UINT8, purpose, &storage, NULL), HOLDALL_OK);
    return storage;
}

static holdall_storage *our_storage(void)
{
    holdall_storage *storage;
    assert_int_equal(holdall_storage_new(8, &storage, NULL), HOLDALL_OK);
    memcpy(holdall_storage_data(storage), "ours", 5);
    return storage;
}

static int nothing_is_left(void **state)
{
    (void)state;
    return th_take_live_blocks();
}

static void a_message_keeps_the_bytes_that_a_resize_left_behind(void **state)
{
    (void)state;
    th_storage *theirs = storage_of("before");
    holdall_storage *sent = lend(theirs, TORCH_TO_SHARE);
    assert_true(resizes(theirs, 4096));
    assert_string_equal(theirs->data, "before");
    memcpy(theirs->data, "after", 6);
    assert_ptr_equal(torch_storage_origin(sent, HOLDALL_UINT8), theirs);
    THByteStorage_free(theirs);
    assert_string_equal(holdall_storage_data(sent), "before");
    holdall_storage_release(sent);
}

static void a_view_refuses_resizes_for_as_long_as_it_lives(void **state)
{
    (void)state;
    th_storage *theirs = storage_of("text");
    holdall_storage *first = lend(theirs, TORCH_TO_VIEW), *second = lend(theirs, TORCH_TO_VIEW);
    assert_ptr_equal(first, second);
    holdall_storage_release(first);
    assert_false(resizes(theirs, 100));
    holdall_storage_release(second);
    assert_true(resizes(theirs, 100));
    assert_true(resizes(theirs, 0));
    THByteStorage_free(theirs);
}

static void borrowed_bytes_are_copied_by_the_first_resize(void **state)
{
    (void)state;
    holdall_storage *ours = our_storage();
    th_storage *theirs = borrow(ours, TORCH_TO_SHARE), *again = borrow(ours, TORCH_TO_SHARE);
    assert_ptr_equal(theirs, again);
    assert_ptr_equal(theirs->data, holdall_storage_data(ours));
    holdall_storage *sent = lend(theirs, TORCH_TO_SHARE);
    holdall_storage_release(ours);
    assert_true(resizes(theirs, 100));
    assert_string_equal(theirs->data, "ours");
    assert_string_equal(holdall_storage_data(sent), "ours");
    THByteStorage_free(again);
    THByteStorage_free(theirs);
    holdall_storage_release(sent);
}

static void a_storage_borrowed_for_a_view_resizes_only_when_ours_is_gone(void **state)
{
    (void)state;
    holdall_storage *ours = our_storage();
    th_storage *theirs = borrow(ours, TORCH_TO_VIEW);
    assert_ptr_equal(lend(theirs, TORCH_TO_VIEW), ours);
    holdall_storage_release(ours);
    assert_false(resizes(theirs, 100));
    holdall_storage_release(ours);
    assert_true(resizes(theirs, 100));
    THByteStorage_free(theirs);
}

static void a_part_holds_the_bytes_of_its_whole(void **state)
{
    (void)state;
    th_storage *whole = storage_of("whole"), *part = THByteStorage_new();
    *part =
        (th_storage){(char *)whole->data + 2, 4, 1, TH_COUNTS_REFERENCES | TH_IS_PART, part->allocator, NULL, whole};
    holdall_storage *viewed = lend(part, TORCH_TO_VIEW), *sent = lend(part, TORCH_TO_SHARE), *late;
    assert_false(resizes(whole, 100));
    holdall_storage_release(viewed);
    assert_true(resizes(whole, 100));
    assert_string_equal(holdall_storage_data(sent), "ole");
    assert_int_equal(torch_storage_lend(&RUNTIME, part, HOLDALL_UINT8, TORCH_TO_SHARE, &late, NULL), HOLDALL_INVALID);
    THByteStorage_free(part);
    holdall_storage_release(sent);
}

static void a_storage_is_counted_once_by_a_thread_until_it_is_resized(void **state)
{
    (void)state;
    th_storage *theirs = storage_of("1234");
    holdall_storage_release(lend(theirs, TORCH_TO_SHARE));
    assert_int_equal(torch_storage_count_arrival(theirs), 5);
    assert_int_equal(torch_storage_count_arrival(theirs), 0);
    assert_true(resizes(theirs, 9));
    assert_int_equal(torch_storage_count_arrival(theirs), 9);
    THByteStorage_free(theirs);
}

static holdall_status arrives(const holdall_tensor *tensor, const th_tensor *expected)
{
    th_tensor arrived = {0};
    holdall_status status = torch_tensor_borrow(&RUNTIME, tensor, TORCH_TO_SHARE, &arrived, NULL);
    if (status == HOLDALL_OK) {
        assert_ptr_equal(arrived.storage, expected->storage);
        assert_int_equal(arrived.offset, expected->offset);
        assert_int_equal(arrived.rank, expected->rank);
        assert_memory_equal(arrived.shape, expected->shape, sizeof(long) * (size_t)arrived.rank);
        assert_memory_equal(arrived.strides, expected->strides, sizeof(long) * (size_t)arrived.rank);
    }
    th_free(arrived.shape);
    th_free(arrived.strides);
    THByteStorage_free(arrived.storage);
    return status;
}

static void a_header_crosses_only_while_it_fits_its_storage(void **state)
{
    (void)state;
    th_tensor theirs = {.shape = (long[]){2, 3}, .strides = (long[]){1, 2}, .rank = 2, .offset = 1};
    theirs.storage = storage_of("123456");
    holdall_tensor *sent, *late;
    assert_int_equal(torch_tensor_lend(&RUNTIME, &theirs, HOLDALL_UINT8, TORCH_TO_SHARE, &sent, NULL), HOLDALL_OK);
    assert_int_equal(arrives(sent, &theirs), HOLDALL_OK);
    assert_true(resizes(theirs.storage, 6));
    assert_int_equal(arrives(sent, &theirs), HOLDALL_EXPIRED);
    assert_int_equal(torch_tensor_lend(&RUNTIME, &theirs, HOLDALL_UINT8, TORCH_TO_SHARE, &late, NULL), HOLDALL_INVALID);
    holdall_tensor_release(sent);
    THByteStorage_free(theirs.storage);
}

static void *cross_often(void *source)
{
    for (int round = 0; round < 20000; round++) {
        th_storage *theirs = borrow(source, TORCH_TO_SHARE);
        holdall_storage *ours = lend(theirs, round % 2 ? TORCH_TO_SHARE : TORCH_TO_VIEW);
        THByteStorage_free(theirs);
        assert_string_equal(holdall_storage_data(ours), "ours");
        holdall_storage_release(ours);
    }
    return NULL;
}

static void threads_may_lend_and_borrow_the_same_bytes_at_once(void **state)
{
    (void)state;
    holdall_storage *ours = our_storage();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, cross_often, ours), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    holdall_storage_release(ours);
}

#define TEST(name) cmocka_unit_test_teardown(name, nothing_is_left)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_message_keeps_the_bytes_that_a_resize_left_behind),
        TEST(a_view_refuses_resizes_for_as_long_as_it_lives),
        TEST(borrowed_bytes_are_copied_by_the_first_resize),
        TEST(a_storage_borrowed_for_a_view_resizes_only_when_ours_is_gone),
        TEST(a_part_holds_the_bytes_of_its_whole),
        TEST(a_storage_is_counted_once_by_a_thread_until_it_is_resized),
        TEST(a_header_crosses_only_while_it_fits_its_storage),
        TEST(threads_may_lend_and_borrow_the_same_bytes_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
