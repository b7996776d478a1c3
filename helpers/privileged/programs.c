/* The jails of workerd and esbuild, each of which is made and started by one request. */
#include "helpers/privileged/worker.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a sticky directory, only a file's owner can replace it. */
static bool can_change(uid_t user, gid_t group, const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0 || status.st_uid == user)
        return true;
    if (S_ISDIR(status.st_mode) && status.st_mode & S_ISVTX)
        return false;
    return status.st_mode & (status.st_gid == group ? S_IWGRP : S_IWOTH);
}

/* PATH has no symbolic link. A hutchd with the helper's own rights could run the program itself. */
static void check_trusted(const Worker *worker, const char *path)
{
    if (worker->user == geteuid())
        return;

    const struct passwd *account = getpwuid(worker->user);
    for (char *part = strdup(path); *part; *strrchr(part, '/') = '\0')
        if (can_change(worker->user, account ? account->pw_gid : worker->user, part))
            refuse(worker, EPERM, "root cannot trust %s, because hutchd's user could change %s",
                   path, part);
}

/* It is looked up each time, since the template may be installed or updated while hutchd runs. */
static char *find_program(const Worker *worker, const char *name)
{
    for (int i = PRIVILEGED_ARG_CACHE_DIR; i <= PRIVILEGED_ARG_WRITABLE_CACHE_DIR; i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%s/templates/isolate/%s", worker->args[i], name);

        char *resolved = realpath(path, NULL);
        if (resolved) {
            check_trusted(worker, resolved);
            return resolved;
        }
    }
    refuse(worker, ENOEXEC,
           "the template 'isolate' is not installed on this host: run `sudo hutchd "
           "--install-template isolate` there");
}

/* Its directory is PARENT/ID in the one that the helper's argument TOP names. */
static void start(Worker *worker, JailKind kind, const char *name, int top, const char *parent)
{
    PrivilegedRequest *request = &worker->request;
    Jail jail = {kind, .program = find_program(worker, name), .memory_mb = request->memory_mb};

    request->cpus = 1;
    make_jail(worker, worker->needs_cgroups || set_up_cgroups());
    start_in_jail(worker, jail, top, parent);
}

void start_workerd(Worker *worker)
{
    start(worker, JAIL_WORKERD, "workerd", PRIVILEGED_ARG_RUNTIME_DIR, PRIVILEGED_ISOLATES_DIR);
    reply_with_process(worker);
}

/* It is this worker's child, so its pid is not reused before it is reaped. */
void run_esbuild(Worker *worker)
{
    int status = 0;

    start(worker, JAIL_ESBUILD, "esbuild", PRIVILEGED_ARG_STATE_DIR, PRIVILEGED_SOURCES_DIR);

    pid_t esbuild = worker->record.pid;
    struct pollfd ends[] = {{pidfd_open(esbuild, 0), .events = POLLIN},
                            {worker->reply_fd, .events = POLLIN}};
    if (ends[0].fd < 0 || poll(ends, 2, -1) < 0)
        refuse(worker, errno, "cannot wait for esbuild: %m");
    kill(esbuild, SIGKILL);
    waitpid(esbuild, &status, 0);
    free_jail(worker);
    reply(worker, status, NULL, 0);
}
