/*
 * hutch-watchdog RUNTIME-DIR: keeps the deadlines of machines and isolates while no hutchd runs.
 *
 * Its standard input is the directory of deadlines, which hutchd has locked. It continues the
 * processes that an earlier watchdog has stopped, and goes into the background until the lock is
 * free. From then on it stops each process whose time is up, by SIGSTOP, so that the next hutchd
 * can still save its work. It exits when that hutchd has come, or when no process is left running.
 *
 * It is root and hutchd is not, so it takes only times from hutchd's files. Which process a jail
 * has comes from hutch-privileged's records.
 */
#include "common/scope.h"
#include "helpers/privileged/record.h"
#include "helpers/privileged/request.h"
#include "helpers/watchdog/deadline.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <time.h>

enum {
    ROUND_US = 250 * 1000
};

typedef struct {
    DIR *deadlines;
    uid_t user; /* hutchd's */
    const char *runtime_dir;
} Watchdog;

typedef struct {
    JailDeadline deadline;
    int deadline_fd, process;
    ProcessStatus status;
} Watched;

/* The name may be a link to a file that hutchd itself could not write. */
static int open_deadline(const Watchdog *watchdog, const char *id, JailDeadline *deadline)
{
    auto_fd int fd = openat(dirfd(watchdog->deadlines), id, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != watchdog->user ||
        pread(fd, deadline, sizeof *deadline, 0) != sizeof *deadline)
        return -1;
    return steal_fd(&fd);
}

static int open_process(const Watchdog *watchdog, const char *id, ProcessStatus *status)
{
    auto_fd int fd = record_open(watchdog->runtime_dir, id, O_RDONLY);
    JailRecord record;

    if (fd < 0 || read(fd, &record, sizeof record) != sizeof record)
        return -1;
    return record_open_process(&record, status);
}

/* Returns how many processes ACT was true of. */
static int for_each_process(const Watchdog *watchdog, bool (*act)(Watched *watched))
{
    int count = 0;

    rewinddir(watchdog->deadlines);
    for (struct dirent *entry; (entry = readdir(watchdog->deadlines));) {
        const char *id = entry->d_name;
        Watched watched = {0};

        if (!request_is_id(id))
            continue;

        auto_fd int process = watched.process = open_process(watchdog, id, &watched.status);
        auto_fd int fd = watched.deadline_fd = open_deadline(watchdog, id, &watched.deadline);
        count += process >= 0 && fd >= 0 && watched.status.state != 'Z' && act(&watched);
    }
    return count;
}

static bool store_deadline(const Watched *watched)
{
    return pwrite(watched->deadline_fd, &watched->deadline, sizeof watched->deadline, 0) > 0;
}

static bool note_stopped(Watched *watched, bool stopped)
{
    watched->deadline.stopped = stopped;
    return store_deadline(watched);
}

static bool continue_if_stopped(Watched *watched)
{
    return watched->deadline.stopped &&
           pidfd_send_signal(watched->process, SIGCONT, NULL, 0) == 0 &&
           note_stopped(watched, false);
}

static int64_t cpu_ms(const Watched *watched)
{
    return watched->status.cpu_time * 1000 / sysconf(_SC_CLK_TCK);
}

/* No request reaches an isolate while no hutchd runs, so all that time counts as one. */
static void begin_last_request(Watched *watched)
{
    JailDeadline *deadline = &watched->deadline;

    deadline->limits_each_request = false;
    if (deadline->cpu_limit_ms)
        deadline->cpu_limit_ms += cpu_ms(watched);
    store_deadline(watched);
}

static bool is_due(const Watched *watched)
{
    const JailDeadline *deadline = &watched->deadline;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 >= deadline->expires_at_ms ||
           (deadline->cpu_limit_ms && cpu_ms(watched) >= deadline->cpu_limit_ms);
}

/* Returns whether it runs on. The note comes first: without it, nobody would continue it. */
static bool stop_if_due(Watched *watched)
{
    if (watched->deadline.limits_each_request)
        begin_last_request(watched);
    if (!watched->deadline.stopped && is_due(watched) && note_stopped(watched, true))
        pidfd_send_signal(watched->process, SIGSTOP, NULL, 0);
    return !watched->deadline.stopped;
}

/* The lock is held only for a round, so that the next hutchd waits no longer for it. */
static void keep_deadlines(const Watchdog *watchdog)
{
    int lock = dirfd(watchdog->deadlines);

    for (int how = LOCK_SH; flock(lock, how) == 0 && for_each_process(watchdog, stop_if_due) > 0;
         how = LOCK_SH | LOCK_NB) {
        flock(lock, LOCK_UN);
        usleep(ROUND_US);
    }
}

int main(int argc, char **argv)
{
    struct stat status;

    if (argc != 2)
        errx(EXIT_FAILURE, "only hutch-privileged starts this program");

    /* A lock belongs to an open file, so the directory is opened anew. */
    DIR *deadlines = fdopendir(openat(STDIN_FILENO, ".", O_RDONLY | O_DIRECTORY));
    if (!deadlines || fstat(STDIN_FILENO, &status) < 0)
        err(EXIT_FAILURE, "cannot open the directory of deadlines");

    Watchdog watchdog = {deadlines, status.st_uid, argv[1]};
    for_each_process(&watchdog, continue_if_stopped);
    if (daemon(false, false) < 0)
        err(EXIT_FAILURE, "cannot go into the background");
    keep_deadlines(&watchdog);
    closedir(deadlines);
    return EXIT_SUCCESS;
}
