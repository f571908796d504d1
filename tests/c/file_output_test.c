/* Atomic output on a system that misbehaves. The library's objects are linked in, so they call the functions here. */
#undef _FORTIFY_SOURCE /* it would define them inline */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/file/file_input.h"
#include "core/file/file_output.h"

enum {
    SIZE = 600000 /* more than two buffers */
};

static struct faults {
    bool stutters;   /* transfers are short, and every other call is interrupted */
    bool names_only; /* no O_TMPFILE */
    off_t disk_size; /* 0 for no end */
    int sync_error, rename_error;
} faults;

static char folder[64], path[80];
static uint8_t content[SIZE];
static holdall_error error;

static int fail_with(int reason)
{
    errno = reason;
    return -1;
}

static ssize_t transfer(long call, int descriptor, uintptr_t bytes, size_t size, off_t offset)
{
    static unsigned calls;
    if (faults.stutters && calls++ % 2 == 0) return fail_with(EINTR);
    return syscall(call, descriptor, bytes, faults.stutters && size > 1021 ? 1021 : size, offset);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ssize_t pread(int descriptor, void *bytes, size_t size, off_t offset)
{
    return transfer(SYS_pread64, descriptor, (uintptr_t)bytes, size, offset);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    if (faults.disk_size && offset >= faults.disk_size) return fail_with(ENOSPC);
    if (faults.disk_size && offset + (off_t)size > faults.disk_size) size = (size_t)(faults.disk_size - offset);
    return transfer(SYS_pwrite64, descriptor, (uintptr_t)bytes, size, offset);
}

int fsync(int descriptor)
{
    return faults.sync_error ? fail_with(faults.sync_error) : (int)transfer(SYS_fsync, descriptor, 0, 0, 0);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return faults.rename_error ? fail_with(faults.rename_error) : renameat2(from_folder, from, to_folder, to, 0);
}

int openat(int from, const char *name, int flags, ...)
{
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (unnamed && faults.names_only) return fail_with(EOPNOTSUPP);
    va_list rest;
    va_start(rest, flags);
    mode_t mode = unnamed || flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (int)syscall(SYS_openat, from, name, flags, mode);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static holdall_status save(size_t size)
{
    file_output *output = NULL;
    holdall_status status = file_output_new(path, "the file", &output, &error);
    if (status == HOLDALL_OK) status = file_output_write(output, content, size, &error);
    if (status == HOLDALL_OK) status = file_output_publish(output, &error);
    file_output_free(output);
    return status;
}

static int count_entries(const char *name)
{
    DIR *entries = opendir(name);
    int count = -2; /* . and .. */
    while (entries && readdir(entries))
        count++;
    if (entries) closedir(entries);
    return count;
}

static void expect_only_file(size_t size)
{
    static uint8_t found[SIZE];
    file_input input;
    assert_int_equal(file_input_open(path, "the file", &input, NULL), HOLDALL_OK);
    assert_int_equal(input.size, size);
    assert_int_equal(file_input_read(&input, 0, size, found, NULL, NULL), HOLDALL_OK);
    file_input_close(&input);
    assert_memory_equal(found, content, size);
    assert_int_equal(count_entries(folder), 1);
}

/* With an unnamed temporary file, and then with a named one. */
static void expect_failure(struct faults wanted, const char *text)
{
    int descriptors = count_entries("/proc/self/fd");
    for (int names_only = 0; names_only <= 1; names_only++) {
        faults = wanted;
        faults.names_only = names_only;
        assert_int_equal(save(SIZE), HOLDALL_IO);
        assert_string_equal(error.message, text);
        expect_only_file(10);
    }
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

static int make_old_file(void **state)
{
    (void)state;
    faults = (struct faults){0};
    for (size_t i = 0; i < SIZE; i++)
        content[i] = (uint8_t)(i % 251);
    (void)snprintf(folder, sizeof folder, "/tmp/holdall-XXXXXX");
    if (!mkdtemp(folder)) return -1;
    (void)snprintf(path, sizeof path, "%s/file", folder);
    return (int)save(10);
}

static int remove_folder(void **state)
{
    (void)state;
    return unlink(path) || rmdir(folder);
}

static void short_and_interrupted_calls_lose_nothing(void **state)
{
    (void)state;
    faults.stutters = true;
    assert_int_equal(save(SIZE), HOLDALL_OK);
    expect_only_file(SIZE);
}

static void a_file_system_without_unnamed_files_works_too(void **state)
{
    (void)state;
    faults.names_only = true;
    assert_int_equal(save(SIZE), HOLDALL_OK);
    expect_only_file(SIZE);
}

static void a_full_disk_leaves_only_the_old_file(void **state)
{
    (void)state;
    const char *text = "holdall: io: cannot write the file: No space left on device";
    expect_failure((struct faults){.disk_size = 1000}, text);
    expect_failure((struct faults){.disk_size = SIZE - 1}, text);
}

static void a_failure_to_sync_or_rename_leaves_only_the_old_file(void **state)
{
    (void)state;
    expect_failure((struct faults){.sync_error = EIO}, "holdall: io: cannot write the file: Input/output error");
    expect_failure((struct faults){.rename_error = EPERM},
                   "holdall: io: cannot write the file: Operation not permitted");
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_old_file, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(short_and_interrupted_calls_lose_nothing),
        IN_A_FOLDER(a_file_system_without_unnamed_files_works_too),
        IN_A_FOLDER(a_full_disk_leaves_only_the_old_file),
        IN_A_FOLDER(a_failure_to_sync_or_rename_leaves_only_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
