#include "daemon/runtime/vm/qemu/watchdog.h"

#include "common/files.h"
#include "common/scope.h"
#include "helpers/watchdog/record.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

bool watchdog_start(const char *program, const char *directory, GError **error)
{
    const char *argv[] = {program, directory, NULL};
    int lock = files_open(directory, O_RDONLY | O_DIRECTORY, error); /* open until hutchd exits */
    int status;

    if (lock < 0)
        return false;
    if (flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock %s", directory);
    return (g_spawn_sync(NULL, (char **)argv, (char *[]){NULL}, G_SPAWN_DEFAULT, NULL, NULL, NULL,
                         NULL, &status, error) &&
            g_spawn_check_wait_status(status, error)) ||
           fail_within(error, "cannot start hutch-watchdog");
}

static int64_t uptime_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* One write in place, so that a crash leaves the old record or the new one. */
bool watchdog_set_deadline(const char *path, pid_t pid, int64_t expires_at_ms, int64_t cpu_limit_ms,
                           GError **error)
{
    WatchdogRecord record = {pid, uptime_ms(), expires_at_ms, cpu_limit_ms, .stopped = false};
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    return fd >= 0 ? files_write_at(fd, &record, sizeof record, 0, error)
                   : fail_errno(error, "cannot open %s", path);
}
