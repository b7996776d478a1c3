#include "daemon/runtime/vm/qemu/launcher.h"

#include "common/files.h"
#include "common/scope.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

static bool has_name(pid_t pid, const char *id)
{
    g_autofree char *name = launch_name(id);
    g_autofree char *path = files_path("/proc", "%d/cmdline", pid);
    g_autofree char *arguments = NULL;
    size_t length;

    return g_file_get_contents(path, &arguments, &length, NULL) &&
           memmem(arguments, length, name, strlen(name));
}

static bool has_uid(pid_t pid, uid_t uid)
{
    g_autofree char *path = files_path("/proc", "%d", pid);
    struct stat status;

    return uid != 0 && stat(path, &status) == 0 && status.st_uid == uid;
}

/* The pid may have gone to another process. A QEMU can change its name, but not its uid. */
int launcher_find(const Launcher *launcher, const char *id, pid_t *pid)
{
    g_autofree char *path = launcher->pid_file(launcher, id);
    g_autofree char *numbers = NULL;
    char *rest;

    if (!g_file_get_contents(path, &numbers, NULL, NULL))
        return -1;
    *pid = g_ascii_strtoll(numbers, &rest, 10);

    auto_fd int pidfd = pidfd_open(*pid, 0);
    if (pidfd < 0 || !(has_name(*pid, id) || has_uid(*pid, g_ascii_strtoull(rest, NULL, 10))))
        return -1;
    return steal_fd(&pidfd);
}

void launcher_give_up(const Launcher *launcher, const char *id)
{
    pid_t pid;
    auto_fd int pidfd = launcher_find(launcher, id, &pid);

    g_warning("machine %s: QEMU does not answer, and is killed", id);
    pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
}
