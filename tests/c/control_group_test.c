/* A container's CPU quota and memory limit, read from folders that stand for the system's. */
#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/os/available_memory.h"
#include "core/os/processors.h"

static const control_groups here = {".", "."};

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
    assert_int_equal(processors_quota(here), INT_MAX);
    assert_int_equal(mkdir("pod", S_IRWXU), 0);
    write_text("cgroup", "0::/pod/absent\n");
    write_text("pod/cpu.max", "max 100000\n");
    assert_int_equal(processors_quota(here), INT_MAX);
    write_text("cpu.max", "250000 100000\n");
    assert_int_equal(processors_quota(here), 3);
    write_text("pod/cpu.max", "5000 100000\n");
    assert_int_equal(processors_quota(here), 1);
    assert_false(remove("pod/cpu.max") || remove("pod") || remove("cpu.max") || remove("cgroup"));
}

static void version_1_of_control_groups_counts_too(void **state)
{
    (void)state;
    assert_int_equal(mkdir("cpu", S_IRWXU), 0);
    write_text("cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n");
    write_text("cpu/cpu.cfs_period_us", "100000\n");
    write_text("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(processors_quota(here), INT_MAX);
    write_text("cpu/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(processors_quota(here), 4);
    assert_false(remove("cpu/cpu.cfs_period_us") || remove("cpu/cpu.cfs_quota_us") || remove("cpu") ||
                 remove("cgroup"));
}

static void memory_is_the_least_that_any_group_has_left_with_its_cache(void **state)
{
    (void)state;
    assert_int_equal(mkdir("pod", S_IRWXU), 0);
    write_text("cgroup", "0::/pod\n");
    write_text("pod/memory.max", "max\n");
    assert_true(isinf(available_memory_in_groups(here)));
    write_text("memory.max", "9000\n");
    write_text("memory.current", "8000\n");
    write_text("memory.stat", "anon 7700\ninactive_file 100\nactive_file 200\n");
    assert_int_equal(available_memory_in_groups(here), 1300);
    write_text("pod/memory.max", "500\n");
    assert_int_equal(available_memory_in_groups(here), 500);
    assert_false(remove("pod/memory.max") || remove("pod") || remove("memory.max") || remove("memory.current") ||
                 remove("memory.stat") || remove("cgroup"));
}

static void a_memory_limit_of_version_1_counts_beside_an_empty_version_2(void **state)
{
    (void)state;
    assert_false(mkdir("memory", S_IRWXU) || mkdir("memory/job:1", S_IRWXU));
    write_text("cgroup", "5:cpu:/other\n4:blkio,memory:/job:1\n0::/\n");
    write_text("memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_true(isinf(available_memory_in_groups(here)));
    write_text("memory/job:1/memory.limit_in_bytes", "9000\n");
    write_text("memory/job:1/memory.usage_in_bytes", "8000\n");
    write_text("memory/job:1/memory.stat", "cache 3\nactive_file 3\ntotal_inactive_file 100\ntotal_active_file 200\n");
    assert_int_equal(available_memory_in_groups(here), 1300);
    write_text("memory/job:1/memory.usage_in_bytes", "9500\n");
    assert_int_equal(available_memory_in_groups(here), 0);
    assert_false(remove("memory/job:1/memory.limit_in_bytes") || remove("memory/job:1/memory.usage_in_bytes") ||
                 remove("memory/job:1/memory.stat") || remove("memory/job:1") ||
                 remove("memory/memory.limit_in_bytes") || remove("memory") || remove("cgroup"));
}

int main(void)
{
    char folder[] = "/tmp/holdall-groups-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_quota_above_a_group_counts_rounded_up),
        cmocka_unit_test(version_1_of_control_groups_counts_too),
        cmocka_unit_test(memory_is_the_least_that_any_group_has_left_with_its_cache),
        cmocka_unit_test(a_memory_limit_of_version_1_counts_beside_an_empty_version_2),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
