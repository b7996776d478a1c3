#include "daemon/privsep/watchdog.h"

#include "common/files.h"
#include "common/scope.h"

#include <fcntl.h>
#include <sys/file.h>

static char *deadline_path(const Privileged *privileged, const char *id)
{
    return files_path(privileged_runtime_dir(privileged), "deadlines/%s", id);
}

/* The watchdog continues only QEMUs that the helper knows, and an earlier release's are new to it.
 */
static void adopt_stopped_machines(Privileged *privileged, const char *directory)
{
    g_auto(GStrv) ids = files_list(directory);

    for (char **id = ids; *id; id++) {
        g_autofree char *path = files_path(directory, "%s", *id);
        auto_fd int fd = files_open(path, O_RDONLY, NULL);
        JailDeadline deadline;

        if (read(fd, &deadline, sizeof deadline) == sizeof deadline && deadline.stopped) {
            JailedProcess qemu = privileged_adopt(privileged, *id, deadline.pid);

            jailed_process_clear(&qemu);
        }
    }
}

bool watchdog_start(Privileged *privileged, GError **error)
{
    g_autofree char *directory = deadline_path(privileged, "");

    if (!files_make_directory(directory, 0700, error))
        return false;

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
bool watchdog_set_deadline(const Privileged *privileged, const char *id, JailDeadline deadline,
                           GError **error)
{
    g_autofree char *path = deadline_path(privileged, id);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    return fd >= 0 ? files_write_at(fd, &deadline, sizeof deadline, 0, error)
                   : fail_errno(error, "cannot open %s", path);
}

void watchdog_forget(const Privileged *privileged, const char *id)
{
    g_autofree char *path = deadline_path(privileged, id);

    unlink(path);
}
