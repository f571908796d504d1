/* A container's CPU quota, read from folders that stand for the system's. */
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/os/processors.h"

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void the_least_quota_above_a_group_counts_rounded_up(void **state)
{
    (void)state;
    assert_int_equal(processors_quota(".", "."), INT_MAX);
    assert_int_equal(mkdir("pod", S_IRWXU), 0);
    write_text("cgroup", "0::/pod/absent\n");
    write_text("pod/cpu.max", "max 100000\n");
    assert_int_equal(processors_quota(".", "."), INT_MAX);
    write_text("cpu.max", "250000 100000\n");
    assert_int_equal(processors_quota(".", "."), 3);
    write_text("pod/cpu.max", "5000 100000\n");
    assert_int_equal(processors_quota(".", "."), 1);
    assert_false(remove("pod/cpu.max") || remove("pod") || remove("cpu.max") || remove("cgroup"));
}

static void version_1_of_control_groups_counts_too(void **state)
{
    (void)state;
    assert_int_equal(mkdir("cpu", S_IRWXU), 0);
    write_text("cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n");
    write_text("cpu/cpu.cfs_period_us", "100000\n");
    write_text("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(processors_quota(".", "."), INT_MAX);
    write_text("cpu/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(processors_quota(".", "."), 4);
    assert_false(remove("cpu/cpu.cfs_period_us") || remove("cpu/cpu.cfs_quota_us") || remove("cpu") ||
                 remove("cgroup"));
}

int main(void)
{
    char folder[] = "/tmp/holdall-processors-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_quota_above_a_group_counts_rounded_up),
        cmocka_unit_test(version_1_of_control_groups_counts_too),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
