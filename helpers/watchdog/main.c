/*
 * hutch-watchdog RUNTIME-DIR: keeps the machines' deadlines while no hutchd runs.
 *
 * Its standard input is the directory of deadlines, which hutchd has locked. It continues the
 * machines that an earlier watchdog has stopped, and goes into the background until the lock is
 * free. From then on it stops each machine whose time is up, by SIGSTOP, so that the next hutchd
 * can still save its work. It exits when that hutchd has come, or when no machine is left running.
 *
 * It is root and hutchd is not, so it takes only times from hutchd's files. Which process a machine
 * is comes from hutch-privileged's records.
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
} Machine;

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

/* Returns how many machines ACT was true of. */
static int for_each_machine(const Watchdog *watchdog, bool (*act)(Machine *machine))
{
    int count = 0;

    rewinddir(watchdog->deadlines);
    for (struct dirent *entry; (entry = readdir(watchdog->deadlines));) {
        const char *id = entry->d_name;
        Machine machine = {0};

        if (!request_is_id(id))
            continue;

        auto_fd int process = machine.process = open_process(watchdog, id, &machine.status);
        auto_fd int fd = machine.deadline_fd = open_deadline(watchdog, id, &machine.deadline);
        count += process >= 0 && fd >= 0 && machine.status.state != 'Z' && act(&machine);
    }
    return count;
}

static bool note_stopped(Machine *machine, bool stopped)
{
    machine->deadline.stopped = stopped;
    return pwrite(machine->deadline_fd, &machine->deadline, sizeof machine->deadline, 0) > 0;
}

static bool continue_if_stopped(Machine *machine)
{
    return machine->deadline.stopped &&
           pidfd_send_signal(machine->process, SIGCONT, NULL, 0) == 0 &&
           note_stopped(machine, false);
}

static bool is_due(const Machine *machine)
{
    const JailDeadline *deadline = &machine->deadline;
    int64_t cpu_ms = machine->status.cpu_time * 1000 / sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 >= deadline->expires_at_ms ||
           (deadline->cpu_limit_ms && cpu_ms >= deadline->cpu_limit_ms);
}

/* Returns whether it runs on. The note comes first: without it, nobody would continue it. */
static bool stop_if_due(Machine *machine)
{
    if (!machine->deadline.stopped && is_due(machine) && note_stopped(machine, true))
        pidfd_send_signal(machine->process, SIGSTOP, NULL, 0);
    return !machine->deadline.stopped;
}

/* The lock is held only for a round, so that the next hutchd waits no longer for it. */
static void keep_deadlines(const Watchdog *watchdog)
{
    int lock = dirfd(watchdog->deadlines);

    for (int how = LOCK_SH; flock(lock, how) == 0 && for_each_machine(watchdog, stop_if_due) > 0;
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
    for_each_machine(&watchdog, continue_if_stopped);
    if (daemon(false, false) < 0)
        err(EXIT_FAILURE, "cannot go into the background");
    keep_deadlines(&watchdog);
    closedir(deadlines);
    return EXIT_SUCCESS;
}
