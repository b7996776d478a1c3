/*
 * hutch-watchdog DIRECTORY: keeps the machines' deadlines while no hutchd runs.
 *
 * Each hutchd locks DIRECTORY and then runs this. It continues the machines that an earlier
 * watchdog has stopped, and goes into the background until the lock is free. From then on it stops
 * each machine whose time is up, by SIGSTOP, so that the next hutchd can still save its work. It
 * exits when that hutchd has come, or when no machine is left running.
 */
#include "common/scope.h"
#include "helpers/watchdog/record.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <time.h>

enum {
    ROUND_US = 250 * 1000,
    /* In /proc/PID/stat, counted from the field after the name. */
    FIELD_STATE = 0,
    FIELD_USER_TIME = 11,
    FIELD_SYSTEM_TIME = 12,
    FIELD_START_TIME = 19,
};

typedef struct {
    WatchdogRecord record;
    int record_fd, pidfd;
    int64_t cpu_ms;
} Machine;

static int64_t ticks_to_ms(const char *ticks)
{
    return strtoll(ticks, NULL, 10) * 1000 / sysconf(_SC_CLK_TCK);
}

/* Returns whether the record's QEMU is still there. */
static bool read_status(Machine *machine)
{
    char path[64], line[1024] = "";
    char *fields[FIELD_START_TIME + 1];

    snprintf(path, sizeof path, "/proc/%ld/stat", machine->record.pid);

    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *rest = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    if (!rest)
        return false;
    rest += strlen(") ");
    for (int i = 0; i <= FIELD_START_TIME; i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return false;
    machine->cpu_ms = ticks_to_ms(fields[FIELD_USER_TIME]) + ticks_to_ms(fields[FIELD_SYSTEM_TIME]);
    return *fields[FIELD_STATE] != 'Z' &&
           ticks_to_ms(fields[FIELD_START_TIME]) <= machine->record.seen_at_ms;
}

/* Returns how many machines ACT was true of. */
static int for_each_machine(DIR *directory, bool (*act)(Machine *machine))
{
    int count = 0;

    rewinddir(directory);
    for (struct dirent *entry; (entry = readdir(directory));) {
        auto_fd int fd = openat(dirfd(directory), entry->d_name, O_RDWR | O_CLOEXEC);
        Machine machine = {.record_fd = fd};

        if (fd < 0 || read(fd, &machine.record, sizeof machine.record) != sizeof machine.record)
            continue;

        auto_fd int pidfd = machine.pidfd = pidfd_open(machine.record.pid, 0);
        count += pidfd >= 0 && read_status(&machine) && act(&machine);
    }
    return count;
}

static bool note_stopped(Machine *machine, bool stopped)
{
    machine->record.stopped = stopped;
    return pwrite(machine->record_fd, &machine->record, sizeof machine->record, 0) > 0;
}

static bool continue_if_stopped(Machine *machine)
{
    return machine->record.stopped && pidfd_send_signal(machine->pidfd, SIGCONT, NULL, 0) == 0 &&
           note_stopped(machine, false);
}

static bool is_due(const Machine *machine)
{
    const WatchdogRecord *record = &machine->record;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 >= record->expires_at_ms ||
           (record->cpu_limit_ms && machine->cpu_ms >= record->cpu_limit_ms);
}

/* Returns whether it runs on. The note comes first: without it, nobody would continue it. */
static bool stop_if_due(Machine *machine)
{
    if (!machine->record.stopped && is_due(machine) && note_stopped(machine, true))
        pidfd_send_signal(machine->pidfd, SIGSTOP, NULL, 0);
    return !machine->record.stopped;
}

/* The lock is held only for a round, so that the next hutchd waits no longer for it. */
static void keep_deadlines(DIR *directory)
{
    int lock = dirfd(directory);

    for (int how = LOCK_SH; flock(lock, how) == 0 && for_each_machine(directory, stop_if_due) > 0;
         how = LOCK_SH | LOCK_NB) {
        flock(lock, LOCK_UN);
        usleep(ROUND_US);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "usage: hutch-watchdog DIRECTORY");

    DIR *directory = opendir(argv[1]);
    if (!directory)
        err(EXIT_FAILURE, "cannot open %s", argv[1]);
    for_each_machine(directory, continue_if_stopped);

    sigset_t none;
    sigemptyset(&none);
    if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 || daemon(false, false) < 0)
        err(EXIT_FAILURE, "cannot go into the background");
    keep_deadlines(directory);
    closedir(directory);
    return EXIT_SUCCESS;
}
