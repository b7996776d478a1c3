#include "daemon/runtime/vm/qemu/launcher.h"

#include "common/scope.h"
#include "daemon/runtime/vm/qemu/command-line.h"

#include <fcntl.h>

bool launcher_spawn(const Launcher *launcher, const Launch *launch, char **arguments, int monitor,
                    int link, int console, int *log_fd, GError **error)
{
    int log[2];

    /* A guest can make QEMU log without end. What does not fit into the pipe is dropped. */
    if (pipe2(log, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    *log_fd = log[0];

    auto_fd int output = log[1];
    int fds[5] = {output, output, monitor};
    int numbers[5] = {STDOUT_FILENO, STDERR_FILENO, QEMU_MONITOR_FD};
    QemuSpawn spawn = {
        .arguments = (const char *const *)arguments,
        .kvm = !host_is_emulating(launch->host),
        .disk_layer = launch->config->layers - 1,
        .vsock_fd = link < 0 ? QEMU_LINK_FD : 0,
        .fds = fds,
        .numbers = numbers,
        .fd_count = 3,
    };

    if (link >= 0) {
        fds[spawn.fd_count] = link;
        numbers[spawn.fd_count++] = QEMU_LINK_FD;
    }
    if (console >= 0) {
        fds[spawn.fd_count] = console;
        numbers[spawn.fd_count++] = QEMU_CONSOLE_FD;
    }
    return privileged_spawn(launcher->privileged, launch->id, &spawn, error);
}

static char *no_pid_file(const Launcher *launcher G_GNUC_UNUSED, const char *id G_GNUC_UNUSED)
{
    return g_strdup("");
}

static void forget_nothing(Launcher *launcher G_GNUC_UNUSED, const char *id G_GNUC_UNUSED)
{
}

Launcher *launcher_open_none(Privileged *privileged)
{
    Launcher none = {HOST_NONE, .builds_jail = true, .privileged = privileged,
                     .pid_file = no_pid_file, .forget = forget_nothing};

    return g_memdup2(&none, sizeof none);
}

pid_t launcher_read_pid(const Launcher *launcher, const char *id)
{
    g_autofree char *path = launcher->pid_file(launcher, id);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) : 0;
}

JailedProcess launcher_find(const Launcher *launcher, const char *id)
{
    return privileged_find(launcher->privileged, id, launcher_read_pid(launcher, id));
}

void launcher_give_up(const Launcher *launcher, const char *id)
{
    g_warning("machine %s: QEMU does not answer, and is killed", id);
    privileged_kill(launcher->privileged, id);
}
