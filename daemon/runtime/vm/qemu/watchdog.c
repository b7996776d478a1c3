#include "daemon/runtime/vm/qemu/watchdog.h"

#include "common/files.h"
#include "common/scope.h"
#include "helpers/watchdog/deadline.h"

#include <fcntl.h>
#include <sys/file.h>

/* The watchdog continues only QEMUs that the helper knows, and an earlier release's are new to it.
 */
static void adopt_stopped_machines(Privileged *privileged, const char *directory)
{
    g_auto(GStrv) ids = files_list(directory);

    for (char **id = ids; *id; id++) {
        g_autofree char *path = files_path(directory, "%s", *id);
        auto_fd int fd = files_open(path, O_RDONLY, NULL);
        MachineDeadline deadline;

        if (read(fd, &deadline, sizeof deadline) == sizeof deadline && deadline.stopped) {
            QemuProcess qemu = privileged_adopt(privileged, *id, deadline.pid);

            qemu_process_clear(&qemu);
        }
    }
}

bool watchdog_start(Privileged *privileged, const char *directory, GError **error)
{
    int lock = files_open(directory, O_RDONLY | O_DIRECTORY, error); /* open until hutchd exits */

    if (lock < 0)
        return false;
    if (flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock %s", directory);
    adopt_stopped_machines(privileged, directory);
    return privileged_start_watchdog(privileged, lock, error) ||
           fail_within(error, "cannot start hutch-watchdog");
}

/* One write in place, so that a crash leaves the old deadline or the new one. */
bool watchdog_set_deadline(const char *path, pid_t pid, int64_t expires_at_ms, int64_t cpu_limit_ms,
                           GError **error)
{
    MachineDeadline deadline = {pid, .expires_at_ms = expires_at_ms, .cpu_limit_ms = cpu_limit_ms};
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    return fd >= 0 ? files_write_at(fd, &deadline, sizeof deadline, 0, error)
                   : fail_errno(error, "cannot open %s", path);
}
