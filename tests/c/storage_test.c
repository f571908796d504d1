#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/tensor/storage_registry.h"

#define assert_ok(call) assert_int_equal(call, HOLDALL_OK)

static size_t live_count(void)
{
    storage_entry *entries;
    size_t count;
    assert_ok(storage_registry_snapshot(&entries, &count, NULL));
    free(entries);
    return count;
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

/* Returns the limit that it replaces. */
static rlim_t set_limit(int resource, rlim_t soft)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(resource, &limit), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){soft, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void new_storages_are_zeroed_and_aligned(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, 100, (1 << 20) - 1, 1 << 20, (1 << 20) + 1};
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        holdall_storage *storage;
        assert_ok((i % 2 ? holdall_storage_new_shared : holdall_storage_new)(sizes[i / 2], &storage, NULL));
        uint8_t *data = holdall_storage_data(storage), any = 0;
        for (size_t at = 0; at < sizes[i / 2]; at++)
            any |= data[at];
        assert_int_equal(any, 0);
        assert_int_equal((uintptr_t)data % STORAGE_ALIGNMENT, 0);
        memset(data, 1, sizes[i / 2]);
        holdall_storage_release(storage);
    }
    assert_int_equal(live_count(), 0);
}

static void absurd_sizes_are_errors(void **state)
{
    (void)state;
    holdall_storage *storage;
    assert_int_equal(holdall_storage_new(SIZE_MAX, &storage, NULL), HOLDALL_NO_MEMORY);
    assert_int_equal(holdall_storage_new_shared(SIZE_MAX, &storage, NULL), HOLDALL_NO_MEMORY);
    assert_int_equal(holdall_storage_new_shared((size_t)1 << 43, &storage, NULL), HOLDALL_NO_MEMORY);
    assert_int_equal(storage_new_uninitialised((size_t)1 << 43, &storage, NULL), HOLDALL_NO_MEMORY);
}

static void a_release_callback_runs_once_and_never_on_failure(void **state)
{
    (void)state;
    int calls = 0;
    holdall_storage *storage;
    assert_int_equal(holdall_storage_wrap(NULL, 1, count_call, &calls, &storage, NULL), HOLDALL_INVALID);
    assert_ok(holdall_storage_wrap(NULL, 0, count_call, &calls, &storage, NULL));
    assert_ptr_equal(storage_foreign_context(storage, count_call), &calls);
    assert_null(storage_foreign_context(storage, free));
    holdall_storage_release(holdall_storage_retain(storage));
    assert_int_equal(calls, 0);
    holdall_storage_release(storage);
    assert_int_equal(calls, 1);
}

static void slices_keep_their_parent_alive_and_stand_for_it(void **state)
{
    (void)state;
    int calls = 0;
    holdall_storage *parent, *slice, *inner;
    assert_ok(holdall_storage_wrap_read_only("abcdef", 6, count_call, &calls, &parent, NULL));
    assert_int_equal(storage_new_slice(parent, 2, SIZE_MAX, false, &slice, NULL), HOLDALL_INVALID);
    assert_ok(storage_new_slice(parent, 1, 4, false, &slice, NULL));
    assert_ok(storage_new_slice(slice, 2, 2, false, &inner, NULL));
    holdall_storage_release(parent);
    holdall_storage_release(slice);
    assert_memory_equal(holdall_storage_data(inner), "de", 2);
    assert_true(holdall_storage_is_read_only(inner));
    assert_int_equal(live_count(), 1);
    assert_int_equal(calls, 0);
    holdall_storage_release(inner);
    assert_int_equal(calls, 1);
}

static void the_registry_keeps_the_first_source_of_a_storage(void **state)
{
    (void)state;
    holdall_storage *storage;
    storage_entry *entries;
    size_t count;
    assert_ok(holdall_storage_new(10, &storage, NULL));
    storage_set_source(storage, "first.lua", 7);
    storage_set_source(storage, "second.lua", 8);
    assert_ok(storage_registry_snapshot(&entries, &count, NULL));
    assert_int_equal(count, 1);
    assert_int_equal(entries->serial, storage_registry_last_serial());
    assert_int_equal(entries->origin.thread, storage_registry_thread());
    assert_string_equal(entries->origin.source, "first.lua");
    assert_int_equal(entries->origin.line, 7);
    free(entries);
    holdall_storage_release(storage);
}

static void five_thousand_small_shared_storages_need_few_descriptors(void **state)
{
    (void)state;
    static holdall_storage *storages[5000];
    int first_free = lowest_free_descriptor();
    rlim_t limit = set_limit(RLIMIT_NOFILE, 256);
    for (int i = 0; i < 5000; i++) {
        assert_ok(holdall_storage_new_shared(4000, &storages[i], NULL));
        *(int *)holdall_storage_data(storages[i]) = i;
    }
    set_limit(RLIMIT_NOFILE, limit);
    for (int i = 0; i < 5000; i++) {
        assert_int_equal(*(int *)holdall_storage_data(storages[i]), i);
        holdall_storage_release(storages[i]);
    }
    assert_int_equal(lowest_free_descriptor(), first_free);
}

static void limits_on_descriptors_and_file_size_give_errors(void **state)
{
    (void)state;
    const int resources[] = {RLIMIT_NOFILE, RLIMIT_FSIZE};
    for (int i = 0; i < 2; i++) {
        holdall_storage *storage;
        rlim_t limit = set_limit(resources[i], 0);
        holdall_status status = holdall_storage_new_shared(1, &storage, NULL);
        set_limit(resources[i], limit);
        assert_int_equal(status, HOLDALL_IO);
    }
}

static void a_forked_child_takes_no_bytes_that_its_parent_will(void **state)
{
    (void)state;
    holdall_storage *before, *after;
    assert_ok(holdall_storage_new_shared(1, &before, NULL));
    pid_t child = fork();
    if (child == 0) {
        if (holdall_storage_new_shared(1, &after, NULL) != HOLDALL_OK) _exit(1);
        *(char *)holdall_storage_data(before) = *(char *)holdall_storage_data(after) = 1;
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_ok(holdall_storage_new_shared(1, &after, NULL));
    assert_int_equal(*(char *)holdall_storage_data(before), 1);
    assert_int_equal(*(char *)holdall_storage_data(after), 0);
    holdall_storage_release(before);
    holdall_storage_release(after);
}

static void a_backing_maps_again_after_its_storage_is_gone(void **state)
{
    (void)state;
    holdall_storage *first, *sent, *received;
    storage_backing backing, onward;
    assert_ok(holdall_storage_new_shared(1, &first, NULL));
    assert_ok(holdall_storage_new_shared(3, &sent, NULL));
    memcpy(holdall_storage_data(sent), "abc", 3);
    assert_ok(storage_find_backing(sent, &backing, NULL));
    backing.descriptor = dup(backing.descriptor);
    holdall_storage_release(first);
    holdall_storage_release(sent);

    assert_int_equal(ftruncate(backing.descriptor, 0), -1);
    assert_ok(storage_map_backing(&backing, &received, NULL));
    close(backing.descriptor);
    assert_memory_equal(holdall_storage_data(received), "abc", 3);
    assert_ok(storage_find_backing(received, &onward, NULL));
    assert_int_equal(onward.inode, backing.inode);
    assert_int_equal(onward.offset, backing.offset);

    onward.size = onward.file_size;
    assert_int_equal(storage_map_backing(&onward, &sent, NULL), HOLDALL_CORRUPT);
    onward.inode++;
    assert_int_equal(storage_map_backing(&onward, &sent, NULL), HOLDALL_EXPIRED);
    holdall_storage_release(received);
}

static void a_mapped_file_has_a_backing_until_it_is_removed(void **state)
{
    (void)state;
    char path[] = "/tmp/holdall-storage-XXXXXX";
    int descriptor = mkstemp(path);
    holdall_storage *early, *late, *refused;
    storage_backing backing;
    assert_int_equal(write(descriptor, "abc", 3), 3);
    assert_ok(storage_map_file(descriptor, path, &early, NULL));
    assert_ok(storage_map_file(descriptor, path, &late, NULL));
    close(descriptor);
    assert_int_equal(lowest_free_descriptor(), descriptor);

    assert_ok(storage_find_backing(early, &backing, NULL));
    assert_true(backing.read_only);
    backing.kind = STORAGE_SHARED; /* but it is not sealed */
    assert_int_equal(storage_map_backing(&backing, &refused, NULL), HOLDALL_EXPIRED);
    unlink(path);
    assert_int_equal(storage_find_backing(late, &backing, NULL), HOLDALL_UNSENDABLE);
    assert_memory_equal(holdall_storage_data(late), "abc", 3);
    holdall_storage_release(early);
    holdall_storage_release(late);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_storages_are_zeroed_and_aligned),
        cmocka_unit_test(absurd_sizes_are_errors),
        cmocka_unit_test(a_release_callback_runs_once_and_never_on_failure),
        cmocka_unit_test(slices_keep_their_parent_alive_and_stand_for_it),
        cmocka_unit_test(the_registry_keeps_the_first_source_of_a_storage),
        cmocka_unit_test(five_thousand_small_shared_storages_need_few_descriptors),
        cmocka_unit_test(limits_on_descriptors_and_file_size_give_errors),
        cmocka_unit_test(a_forked_child_takes_no_bytes_that_its_parent_will),
        cmocka_unit_test(a_backing_maps_again_after_its_storage_is_gone),
        cmocka_unit_test(a_mapped_file_has_a_backing_until_it_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
