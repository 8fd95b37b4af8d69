/* What this process may use of the machine. In a container that is less than the machine has. */
#pragma once

#include <stdint.h>

/* Zero means no limit. */
struct cgroup_limits {
    unsigned cores; /* The CPU quota, rounded up. */
    uint64_t memory_bytes;
};

/* The tightest limits of a cgroup and its ancestors, under cgroup v1 or v2. `membership` is a file like
 * /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. */
struct cgroup_limits cgroup_limits_read(const char *membership, const char *mount);

/* By the affinity mask and the CPU quota; at least one. */
unsigned machine_cores(void);

/* In cores, rounded up; zero if there is none. */
unsigned machine_cpu_quota(void);

/* A cgroup's memory limit, and that of the process's own; zero if it has none below the machine's memory. */
uint64_t cgroup_memory_limit(struct cgroup_limits limits);
uint64_t machine_memory_limit(void);

uint64_t machine_memory(void);

/* The limit, if there is one, or else the machine's. */
uint64_t machine_usable_memory(void);
