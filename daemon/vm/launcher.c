#include "daemon/vm/launcher.h"

#include "daemon/store/files.h"
#include "proto/scope.h"

#include <signal.h>
#include <sys/pidfd.h>

int launcher_find(const Launcher *launcher, const char *id, pid_t *pid)
{
    g_autofree char *name = launch_name(id);
    g_autofree char *path = launcher->pid_file(launcher, id);
    g_autofree char *number = NULL, *arguments = NULL;
    size_t length;

    if (!g_file_get_contents(path, &number, NULL, NULL))
        return -1;
    *pid = g_ascii_strtoll(number, NULL, 10);

    /* The pid may have gone to another process. */
    auto_fd int pidfd = pidfd_open(*pid, 0);
    g_autofree char *cmdline = files_path("/proc", "%d/cmdline", *pid);
    if (pidfd < 0 || !g_file_get_contents(cmdline, &arguments, &length, NULL) ||
        !memmem(arguments, length, name, strlen(name)))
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
