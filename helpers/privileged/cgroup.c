#include "common/scope.h"
#include "helpers/jail/terms.h"
#include "helpers/privileged/worker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define CONTROLLERS "+cpu +memory +pids"

static bool set_text(int directory, const char *name, const char *text)
{
    auto_fd int fd = openat(directory, name, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static bool set_number(int cgroup, const char *name, int64_t number)
{
    char text[32];

    snprintf(text, sizeof text, "%ld", number);
    return set_text(cgroup, name, text);
}

/* At the top of the tree, not beneath hutchd's own cgroup, so that machines outlive its service. */
bool set_up_cgroups(void)
{
    return set_text(AT_FDCWD, PRIVILEGED_CGROUP_ROOT "/cgroup.subtree_control", CONTROLLERS) &&
           (mkdir(PRIVILEGED_CGROUP, 0755) == 0 || errno == EEXIST) &&
           set_text(AT_FDCWD, PRIVILEGED_CGROUP "/cgroup.subtree_control", CONTROLLERS);
}

void enable_cgroups(Worker *worker)
{
    if (access(PRIVILEGED_CGROUP_ROOT "/cgroup.controllers", F_OK) < 0)
        refuse(worker, ENOTSUP, PRIVILEGED_CGROUP_ROOT " is not a cgroup v2 hierarchy");
    if (!set_up_cgroups())
        refuse(worker, errno, "cannot set up " PRIVILEGED_CGROUP ": %m");
}

static void cgroup_path(const Worker *worker, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, PRIVILEGED_CGROUP "/%s", worker->request.id);
}

int open_cgroup(const Worker *worker)
{
    char path[PATH_MAX];

    cgroup_path(worker, path);

    int cgroup = open(path, O_PATH | O_CLOEXEC);
    if (cgroup < 0)
        refuse(worker, errno, "cannot open the jail's cgroup: %m");
    return cgroup;
}

/* One that exists already is another hutchd's. */
void create_cgroup(const Worker *worker)
{
    const PrivilegedRequest *request = &worker->request;
    char path[PATH_MAX];

    cgroup_path(worker, path);
    if (mkdir(path, 0755) < 0)
        refuse(worker, errno, "cannot make the jail's cgroup: %m");

    int cgroup = open_cgroup(worker);
    if (!set_number(cgroup, "cpu.max", (int64_t)request->cpus * PRIVILEGED_CPU_PERIOD_US) ||
        !set_number(cgroup, "memory.max", (int64_t)request->memory_mb << 20) ||
        !set_number(cgroup, "pids.max", JAIL_MAX_TASKS)) {
        int error = errno;

        rmdir(path);
        refuse(worker, error, "cannot limit the jail's cgroup: %s", strerror(error));
    }
}

void join_cgroup(const Worker *worker, pid_t pid)
{
    if (!set_number(open_cgroup(worker), "cgroup.procs", pid))
        refuse(worker, errno, "cannot move a task into the jail's cgroup: %m");
}

void remove_cgroup(const Worker *worker)
{
    char path[PATH_MAX];

    cgroup_path(worker, path);

    /* KVM's and vhost's worker threads leave a moment after QEMU itself. */
    for (int tries = 0; rmdir(path) < 0 && errno == EBUSY && tries < 500; tries++)
        usleep(10 * 1000);
}
