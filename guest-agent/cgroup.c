#include "guest-agent/cgroup.h"

#include "guest-agent/knob.h"
#include "guest-agent/path.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#define ROOT "/sys/fs/cgroup"
#define PARENT ROOT "/commands"
#define CONTROLLERS "+cpu +memory +pids"

enum {
    /* For the agent's buffers and the kernel's own reserves, with a share of all memory on top. */
    AGENT_MEMORY = 16 * 1024 * 1024,
    AGENT_MEMORY_SHARE = 64,
    NEXT_COMMAND_MEMORY = 6 * 1024 * 1024,
    /* A fork bomb runs out of tasks before it runs out of memory. */
    MEMORY_PER_TASK = 384 * 1024,
    MOST_TASKS = 8192,
    /* All commands together weigh half as much as any one thread of the agent. */
    CPU_WEIGHT = 50,
};

struct Cgroups {
    int64_t command_memory;
    int64_t command_tasks;
    atomic_ulong created;

    pthread_mutex_t freezer_lock;
    bool frozen;
};

static int make_parent(int64_t memory, int64_t tasks)
{
    if (mkdir(PARENT, 0755) < 0)
        return -errno;
    return knob_write(AT_FDCWD, ROOT "/cgroup.subtree_control", CONTROLLERS)
               ?: knob_write(AT_FDCWD, PARENT "/cgroup.subtree_control", CONTROLLERS)
               ?: knob_write_number(AT_FDCWD, PARENT "/memory.max", memory)
               ?: knob_write_number(AT_FDCWD, PARENT "/pids.max", tasks)
               ?: knob_write_number(AT_FDCWD, PARENT "/cpu.weight", CPU_WEIGHT);
}

Cgroups *cgroups_new(void)
{
    auto_free Cgroups *cgroups = calloc(1, sizeof *cgroups);
    char meminfo[256];

    if (!cgroups || knob_read(AT_FDCWD, "/proc/meminfo", meminfo, sizeof meminfo) < 0)
        return NULL;

    int64_t unused = knob_field(meminfo, "MemFree:") * 1024;
    int64_t memory = unused - AGENT_MEMORY - unused / AGENT_MEMORY_SHARE;
    int64_t tasks = memory / MEMORY_PER_TASK;
    pthread_mutex_init(&cgroups->freezer_lock, NULL);
    cgroups->command_memory = memory - NEXT_COMMAND_MEMORY;
    cgroups->command_tasks = tasks < MOST_TASKS ? tasks : MOST_TASKS;
    errno = -make_parent(memory, 4 * cgroups->command_tasks);
    return errno ? NULL : steal(&cgroups);
}

void cgroups_freeze(Cgroups *cgroups, bool frozen)
{
    LOCK_SCOPE(&cgroups->freezer_lock);
    if (cgroups->frozen != frozen &&
        knob_write_number(AT_FDCWD, PARENT "/cgroup.freeze", frozen) == 0)
        cgroups->frozen = frozen;
}

int cgroup_create(Cgroups *cgroups, Cgroup *cgroup)
{
    *cgroup = CGROUP_NONE;
    snprintf(cgroup->path, sizeof cgroup->path, PARENT "/%lu", ++cgroups->created);
    if (mkdir(cgroup->path, 0755) < 0 ||
        (cgroup->fd = open(cgroup->path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (cgroup->events = openat(cgroup->fd, "cgroup.events", O_RDONLY | O_CLOEXEC)) < 0)
        return -errno;
    return knob_write_number(cgroup->fd, "memory.max", cgroups->command_memory)
               ?: knob_write_number(cgroup->fd, "pids.max", cgroups->command_tasks);
}

void cgroup_remove(Cgroup *cgroup)
{
    close_fd_at(&cgroup->events);
    close_fd_at(&cgroup->fd);
    if (rmdir(cgroup->path) == 0 || errno != EBUSY)
        return;

    auto_walk FTS *walk = path_walk(cgroup->path, FTS_NOSTAT);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_DP)
            rmdir(entry->fts_path);
}

bool cgroup_is_populated(const Cgroup *cgroup)
{
    char text[64] = "";

    return pread(cgroup->events, text, sizeof text - 1, 0) > 0 && knob_field(text, "populated ");
}

bool cgroup_ran_out_of_memory(const Cgroup *cgroup)
{
    char text[256];

    knob_read(cgroup->fd, "memory.events", text, sizeof text);
    return knob_field(text, "oom_kill ") > 0;
}

void cgroup_kill(const Cgroup *cgroup)
{
    knob_write(cgroup->fd, "cgroup.kill", "1");
}
