#include "server/config/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reads up to two numbers from a control file. One that is missing, "max" or negative reads as zero. */
static void read_numbers(const char *folder, const char *name, uint64_t numbers[2])
{
    char path[PATH_MAX], line[64];
    numbers[0] = numbers[1] = 0;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *rest = fgets(line, sizeof line, file);
    for (int i = 0; rest && i < 2; i++) {
        long long number = strtoll(rest, &rest, 10);
        numbers[i] = number > 0 ? (uint64_t)number : 0;
    }
    fclose(file);
}

static uint64_t tighter(uint64_t limit, uint64_t other)
{
    return other && (!limit || other < limit) ? other : limit;
}

static void limit_cores(struct cgroup_limits *limits, uint64_t quota_us, uint64_t period_us)
{
    if (quota_us && period_us)
        limits->cores = (unsigned)tighter(limits->cores, (quota_us + period_us - 1) / period_us);
}

static void read_folder(const char *folder, struct cgroup_limits *limits)
{
    uint64_t numbers[2], period[2];
    read_numbers(folder, "cpu.max", numbers);
    limit_cores(limits, numbers[0], numbers[1]);
    read_numbers(folder, "memory.max", numbers);
    limits->memory_bytes = tighter(limits->memory_bytes, numbers[0]);

    /* The same under v1. */
    read_numbers(folder, "cpu.cfs_quota_us", numbers);
    read_numbers(folder, "cpu.cfs_period_us", period);
    limit_cores(limits, numbers[0], period[0]);
    read_numbers(folder, "memory.limit_in_bytes", numbers);
    limits->memory_bytes = tighter(limits->memory_bytes, numbers[0]);
}

/* Goes all the way up: in a pod the group's own path often does not exist, and its limits are at the top. */
static void read_ancestors(const char *mount, const char *controllers, char *group,
                           struct cgroup_limits *limits)
{
    for (;;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group) < (int)sizeof folder)
            read_folder(folder, limits);
        char *last = strrchr(group, '/');
        if (!last)
            return;
        *last = '\0';
    }
}

struct cgroup_limits cgroup_limits_read(const char *membership, const char *mount)
{
    struct cgroup_limits limits = {};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;

    /* Each line is "id:controllers:/path". The controllers name a folder under v1, and are empty under v2. */
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest)
            read_ancestors(mount, controllers, strsep(&rest, "\n"), &limits);
    }
    fclose(file);
    return limits;
}

static struct cgroup_limits own_limits(void)
{
    return cgroup_limits_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

unsigned machine_cores(void)
{
    cpu_set_t allowed;
    bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    long cores = has_mask ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)tighter(cores > 0 ? (uint64_t)cores : 1, own_limits().cores);
}

unsigned machine_cpu_quota(void)
{
    return own_limits().cores;
}

uint64_t machine_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t cgroup_memory_limit(struct cgroup_limits limits)
{
    /* v1 spells "no limit" as a huge number. */
    return limits.memory_bytes < machine_memory() ? limits.memory_bytes : 0;
}

uint64_t machine_memory_limit(void)
{
    return cgroup_memory_limit(own_limits());
}

uint64_t machine_usable_memory(void)
{
    uint64_t limit = machine_memory_limit();
    return limit ? limit : machine_memory();
}
