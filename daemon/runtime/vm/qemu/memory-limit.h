/* The memory that machines can get: the host's, or less where a cgroup above them has a limit, as
 * in a container. Any thread may call. */
#pragma once

#include "daemon/runtime/vm/qemu/hypervisor.h"

typedef struct {
    int64_t total, available; /* in bytes */
} MemorySupply;

/* The directory of the memory cgroup that machines start in or beneath. The caller frees it. */
char *memory_limit_find_cgroup(const Hypervisor *hypervisor);

/* The same for a process whose /proc/PID/cgroup reads MEMBERSHIP, with cgroups mounted at ROOT. */
char *memory_limit_parse_cgroup(const char *root, const char *membership);

/* By the tightest among the host, CGROUP and its ancestors. CGROUP may be NULL. */
MemorySupply memory_limit_read(const char *cgroup);
