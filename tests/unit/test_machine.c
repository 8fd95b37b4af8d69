/* Reading cgroup limits, from trees of files laid out as the kernel does. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/config/machine.h"
#include "server/memory/policy.h"

static char root[] = "/tmp/sherd-cgroup-XXXXXX";

static void enter_tree(void)
{
    cr_assert(mkdtemp(root) && chdir(root) == 0);
}

static int remove_one(const char *path, const struct stat *, [[maybe_unused]] int kind, struct FTW *)
{
    return remove(path);
}

static void remove_tree(void)
{
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text)
{
    char folder[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void expect_limits(unsigned cores, uint64_t memory_bytes)
{
    struct cgroup_limits limits = cgroup_limits_read("membership", "fs");
    cr_assert_eq(limits.cores, cores);
    cr_assert_eq(limits.memory_bytes, memory_bytes);
}

TestSuite(machine, .init = enter_tree, .fini = remove_tree);

Test(machine, v2_takes_the_tightest_ancestor_and_rounds_cores_up)
{
    put("membership", "0::/pod/container\n");
    put("fs/pod/container/cpu.max", "max 100000\n");
    put("fs/pod/container/memory.max", "1000\n");
    put("fs/pod/cpu.max", "250000 100000\n");
    put("fs/pod/memory.max", "2000\n");
    expect_limits(3, 1000);
}

Test(machine, v1_is_found_at_the_top_when_the_groups_path_is_hidden)
{
    put("membership", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
    put("fs/cpu,cpuacct/cpu.cfs_quota_us", "10000\n");
    put("fs/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("fs/memory/memory.limit_in_bytes", "4096\n");
    expect_limits(1, 4096);
}

Test(machine, missing_and_unlimited_groups_set_no_limit)
{
    expect_limits(0, 0);
    put("membership", "4:cpu:/\n0::/\nnonsense\n");
    put("fs/cpu/cpu.cfs_quota_us", "-1\n");
    put("fs/cpu/cpu.cfs_period_us", "100000\n");
    put("fs/memory.max", "max\n");
    expect_limits(0, 0);
}

static int64_t default_maxmemory(void)
{
    return policy_default_maxmemory(cgroup_memory_limit(cgroup_limits_read("membership", "fs")));
}

Test(machine, maxmemory_defaults_to_a_share_of_the_groups_limit)
{
    put("membership", "0::/pod\n");
    put("fs/pod/memory.max", "100000000\n");
    cr_assert_eq(default_maxmemory(), 70000000);
    put("fs/pod/memory.max", "max\n");
    cr_assert_eq(default_maxmemory(), 0);

    put("membership", "5:memory:/\n");
    put("fs/memory/memory.limit_in_bytes", "200000000\n");
    cr_assert_eq(default_maxmemory(), 140000000);
    put("fs/memory/memory.limit_in_bytes", "9223372036854771712\n");
    cr_assert_eq(default_maxmemory(), 0);
}
