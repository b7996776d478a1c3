/*
 * The thread that watches over one command, in three stages:
 *
 *   running     output goes to the log as fast as its readers allow, until the command exits
 *   draining    so does what the command had written by then, and its output is complete
 *   lingering   its descendants may live on; what they write is dropped, until the last has gone
 *
 * The time-out holds through all three. Only this thread closes the output descriptors and the
 * cgroup, so it reads them without the lock.
 */
#include "guest-agent/process-private.h"
#include "proto/send-buffer.h"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    CHANNEL_COUNT = 2,
    /* A pty cannot report how much it holds, but it is less than this. */
    PTY_CAPACITY = 128 * 1024,
    /* The pipe is enlarged for a command that fills it, to reduce context switches. */
    WIDE_PIPE = 512 * 1024,
};

/* Borrowed from process_start() until `done` is posted. */
typedef struct {
    Process *process;
    const Command *command;
    Cgroups *cgroups;
    const ProcessObserver *observer;
    Failure *failure;
    int result;
    sem_t done;
} Start;

typedef struct {
    Process *process;
    Deadline timeout;
    bool timed_out, spares_orphans;
    bool widened[CHANNEL_COUNT];
    char *buffer; /* of SEND_BUFFER_BYTES bytes */
} Supervisor;

/* Waits for one of WAITS or for DEADLINE, and enforces the time-out meanwhile. */
static void await(Supervisor *supervisor, struct pollfd *waits, size_t count, Deadline deadline)
{
    poll(waits, count, deadline_remaining(MIN(deadline, supervisor->timeout)));
    if (deadline_remaining(supervisor->timeout) != 0)
        return;

    LOCK_SCOPE(&supervisor->process->lock);
    process_kill_tree(supervisor->process);
    supervisor->timed_out = true;
    supervisor->timeout = DEADLINE_NEVER;
}

/* If there is no room, a reader will wake this thread, or else it should check again at RETRY. */
static size_t find_room(Process *process, Deadline *retry)
{
    Deadline now = deadline_after(0);

    LOCK_SCOPE(&process->lock);
    size_t room = output_room(process->output, now);
    process->stalled = room == 0;
    *retry = process->stalled ? output_grace_end(process->output, now) : DEADLINE_NEVER;
    return room;
}

static void clear_wake(const struct pollfd *wake)
{
    eventfd_t count;

    if (wake->revents)
        eventfd_read(wake->fd, &count);
}

/* Reads up to MOST bytes into the buffer, and closes the channel at its end. */
static size_t read_channel(Supervisor *supervisor, Channel channel, size_t most)
{
    int *fd = &supervisor->process->child.output[channel];
    ssize_t count = read(*fd, supervisor->buffer, MIN(most, SEND_BUFFER_BYTES));

    if (count == SEND_BUFFER_BYTES && !supervisor->widened[channel]) {
        fcntl(*fd, F_SETPIPE_SZ, WIDE_PIPE);
        supervisor->widened[channel] = true;
    }
    if (count == 0 || (count < 0 && errno != EAGAIN))
        close_fd_at(fd);
    return MAX(count, 0);
}

static size_t log_channel(Supervisor *supervisor, Channel channel, size_t most)
{
    Process *process = supervisor->process;
    size_t count = read_channel(supervisor, channel, most);

    if (count > 0) {
        LOCK_SCOPE(&process->lock);
        output_append(process->output, channel, supervisor->buffer, count);
        process_wake_readers(process);
    }
    return count;
}

static void run(Supervisor *supervisor)
{
    Process *process = supervisor->process;
    const Child *child = &process->child;

    for (bool exited = false; !exited;) {
        Deadline retry;
        size_t room = find_room(process, &retry);
        struct pollfd waits[] = {
            {room ? child->output[CHANNEL_MAIN] : -1, POLLIN, 0},
            {room ? child->output[CHANNEL_STDERR] : -1, POLLIN, 0},
            {process->wake, POLLIN, 0},
            {child->pidfd, POLLIN, 0},
        };

        await(supervisor, waits, 4, retry);
        /* Each channel may use all the room, or a busy one could starve the other. */
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
            if (waits[channel].revents)
                log_channel(supervisor, channel, room);
        clear_wake(&waits[2]);
        exited = waits[3].revents;
    }
}

static void reap(Supervisor *supervisor)
{
    Process *process = supervisor->process;

    LOCK_SCOPE(&process->lock);
    waitpid(process->child.pid, &process->status, 0);
    process->exited = true;
    if (supervisor->timed_out && WIFSIGNALED(process->status))
        process->cause = "timeout";
    else if (process->status != 0 && !process->killed && cgroup_ran_out_of_memory(&process->cgroup))
        process->cause = "out_of_memory";
    close_fd_at(&process->child.pidfd);
    close_fd_at(&process->child.input);
    close_fd_at(&process->child.terminal);
}

static size_t await_room(Supervisor *supervisor)
{
    Deadline retry;
    size_t room;

    while ((room = find_room(supervisor->process, &retry)) == 0) {
        struct pollfd wake = {supervisor->process->wake, POLLIN, 0};

        await(supervisor, &wake, 1, retry);
        clear_wake(&wake);
    }
    return room;
}

/* The amounts are fixed first, so that a descendant that keeps writing cannot delay the end. */
static void drain(Supervisor *supervisor)
{
    Process *process = supervisor->process;
    int left[CHANNEL_COUNT] = {0};

    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        int fd = process->child.output[channel];

        if (fd >= 0 && (process->has_pty || ioctl(fd, FIONREAD, &left[channel]) < 0))
            left[channel] = PTY_CAPACITY;
    }
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        for (size_t count = 1; count > 0 && left[channel] > 0; left[channel] -= count) {
            size_t room = await_room(supervisor);
            count = log_channel(supervisor, channel, MIN(room, (size_t)left[channel]));
        }
    }

    LOCK_SCOPE(&process->lock);
    process->complete = true;
    process_wake_readers(process);
}

static bool is_populated(Process *process)
{
    LOCK_SCOPE(&process->lock);
    return cgroup_is_populated(&process->cgroup);
}

/* A descendant that left the cgroup may still hold the pipes, and must not get SIGPIPE. */
static void linger(Supervisor *supervisor)
{
    Process *process = supervisor->process;
    const int *output = process->child.output;

    for (bool populated; (populated = is_populated(process)) || output[0] >= 0 || output[1] >= 0;) {
        struct pollfd waits[] = {
            {output[CHANNEL_MAIN], POLLIN, 0},
            {output[CHANNEL_STDERR], POLLIN, 0},
            {populated ? process->cgroup.events : -1, POLLPRI, 0},
        };

        await(supervisor, waits, 3, DEADLINE_NEVER);
        for (int channel = 0; channel < CHANNEL_COUNT; channel++)
            if (waits[channel].revents)
                read_channel(supervisor, channel, SEND_BUFFER_BYTES);
    }
}

static void release(Process *process, Cgroups *cgroups)
{
    Cgroup cgroup = process->cgroup;

    pthread_mutex_lock(&process->lock);
    process->cgroup = CGROUP_NONE;
    child_close(&process->child);
    close_fd_at(&process->wake);
    pthread_mutex_unlock(&process->lock);
    cgroups_release(cgroups, &cgroup);
}

/* A process that a command clones with CLONE_PARENT is this thread's child. Returns true if none is
 * left. Otherwise the thread must end, so that the main thread inherits them. */
static bool reap_siblings(void)
{
    pid_t pid;

    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL | __WNOTHREAD)) > 0)
        continue;
    return pid < 0;
}

static int launch(Supervisor *supervisor, const Start *start)
{
    Process *process = supervisor->process;
    const Command *command = start->command;
    int result = cgroups_acquire(start->cgroups, &process->cgroup);

    if (result == 0 &&
        (!supervisor->buffer || (process->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0))
        result = -errno;
    if (result < 0)
        return fail_with(start->failure, result, "cannot make a cgroup for %s", command->argv[0]);
    process->has_pty = command->has_pty;
    supervisor->spares_orphans = command->spares_orphans;
    supervisor->timeout =
        command->timeout_ms ? deadline_after(command->timeout_ms) : DEADLINE_NEVER;
    return spawn(command, &process->cgroup, &process->child, start->failure);
}

static bool supervise(void *argument)
{
    Start *start = argument;
    auto_process Process *process = process_ref(start->process);
    auto_free char *buffer = malloc(SEND_BUFFER_BYTES);
    Supervisor supervisor = {.process = process, .buffer = buffer};
    Cgroups *cgroups = start->cgroups;
    const ProcessObserver observer = *start->observer;
    int result = start->result = launch(&supervisor, start);

    if (result == 0)
        observer.started(process, observer.context);
    sem_post(&start->done);
    if (result == 0) {
        run(&supervisor);
        reap(&supervisor);
        if (supervisor.spares_orphans)
            supervisor.timeout = DEADLINE_NEVER;
        drain(&supervisor);
        observer.ended(process, observer.context);
        linger(&supervisor);
    }
    release(process, cgroups);
    return reap_siblings();
}

int process_start(Process *process, const Command *command, Workers *workers, Cgroups *cgroups,
                  const ProcessObserver *observer, Failure *failure)
{
    Start start = {process, command, cgroups, observer, .failure = failure};

    sem_init(&start.done, 0, 0);
    int result = workers_run(workers, supervise, &start);
    if (result < 0)
        return fail_with(failure, result, "cannot start %s", command->argv[0]);
    while (sem_wait(&start.done) < 0)
        continue;
    return start.result;
}
