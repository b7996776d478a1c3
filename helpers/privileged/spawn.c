/* The programs that the helper starts. */
#include "common/scope.h"
#include "helpers/jail/jail.h"
#include "helpers/privileged/worker.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define NEEDS_USER_NAMESPACE                                                                       \
    "without root, isolates need a user namespace, which this host refuses (%m): start hutchd as " \
    "root"

/* Descriptors wait above the numbers that a program may get, so that none overwrites another. */
enum {
    FIRST_PARKED_FD = PRIVILEGED_MAX_FD_NUMBER + 1
};

static _Noreturn void run(char *const *argv, int complaints)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(argv[0], argv, (char *[]){NULL});
    dprintf(complaints, "cannot run %s: %m\n", argv[0]);
    _exit(EXIT_FAILURE);
}

static char **read_arguments(const char *program, int fd)
{
    char *text = calloc(PRIVILEGED_MAX_ARGUMENT_BYTES + 1, 1);
    ssize_t length = text ? pread(fd, text, PRIVILEGED_MAX_ARGUMENT_BYTES, 0) : -1;
    char **argv = length < 0 ? NULL : calloc(length + 2, sizeof *argv);
    size_t count = 0;

    if (!argv)
        err(EXIT_FAILURE, "cannot read the program's arguments");
    argv[count++] = (char *)program;
    for (char *word = text; word < text + length; word += strlen(word) + 1)
        argv[count++] = word;
    return argv;
}

static int park(int fd)
{
    int parked = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PARKED_FD);

    if (parked < 0)
        err(EXIT_FAILURE, "cannot copy a descriptor");
    return parked;
}

/*
 * hutchd's descriptors and arguments are used only once root is gone. They give it nothing new:
 * it can write this process's memory in any case.
 */
static _Noreturn void become_program(const Worker *worker, const Jail *jail, int vsock)
{
    const PrivilegedRequest *request = &worker->request;
    int arguments = park(worker->fds[0]), inherited[PRIVILEGED_MAX_INHERITED];

    for (size_t i = 0; i < request->inherited_count; i++)
        inherited[i] = park(worker->fds[1 + i]);
    if (request->vsock_fd)
        vsock = park(vsock);
    if (close_range(STDERR_FILENO + 1, PRIVILEGED_MAX_FD_NUMBER, 0) < 0)
        err(EXIT_FAILURE, "cannot close descriptors");
    jail_enter(jail);

    char **argv = read_arguments(jail_program(jail), arguments);
    int complaints = park(STDERR_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    for (size_t i = 0; i < request->inherited_count; i++)
        dup2(inherited[i], request->inherited[i]);
    if (request->vsock_fd)
        dup2(vsock, request->vsock_fd);
    run(argv, complaints);
}

/* The child is born in its cgroup: moving a process there makes the kernel wait for all CPUs. */
static pid_t fork_into_jail(const Worker *worker, const Jail *jail)
{
    struct clone_args how = {.flags = jail_namespaces(jail), .exit_signal = SIGCHLD};

    if (worker->record.has_cgroup) {
        how.flags |= CLONE_INTO_CGROUP;
        how.cgroup = open_cgroup(worker);
    }

    pid_t child = syscall(SYS_clone3, &how, sizeof how);
    if (child < 0 && how.flags & CLONE_NEWUSER)
        refuse(worker, errno, NEEDS_USER_NAMESPACE);
    if (child < 0)
        refuse(worker, errno, "cannot start a process in a jail: %m");
    return child;
}

static void write_to_process(const Worker *worker, pid_t pid, const char *name, const char *text)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);

    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        refuse(worker, errno, NEEDS_USER_NAMESPACE);
}

/* The child has the same ids in its user namespace as outside, and no others. */
static void map_ids(const Worker *worker, pid_t child)
{
    char uids[32], gids[32];

    snprintf(uids, sizeof uids, "%u %u 1", geteuid(), geteuid());
    snprintf(gids, sizeof gids, "%u %u 1", getegid(), getegid());
    write_to_process(worker, child, "uid_map", uids);
    write_to_process(worker, child, "setgroups", "deny");
    write_to_process(worker, child, "gid_map", gids);
}

/* The child waits until it is recorded, or nobody could ever find it. Until it runs the program,
 * its errors come back over the same socket. */
static void start_child(Worker *worker, const Jail *jail, int vsock)
{
    char complaint[sizeof(PrivilegedReply)] = "";
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        refuse(worker, errno, "cannot make a socket pair: %m");

    pid_t child = fork_into_jail(worker, jail);
    close(pair[child == 0 ? 0 : 1]);
    if (child == 0) {
        if (dup2(pair[1], STDERR_FILENO) < 0 || read(pair[1], complaint, 1) != 1)
            _exit(EXIT_FAILURE);
        become_program(worker, jail, vsock);
    }
    record_process(worker, child);
    if (jail_namespaces(jail) & CLONE_NEWUSER)
        map_ids(worker, child);
    send(pair[0], "", 1, MSG_NOSIGNAL);
    if (recv(pair[0], complaint, sizeof complaint - 1, MSG_WAITALL) > 0)
        refuse(worker, EIO, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

void start_in_jail(Worker *worker, Jail jail, int top, const char *parent)
{
    char name[PATH_MAX];
    int vsock = -1;

    if (worker->request.vsock_fd && (vsock = open(VSOCK_DEVICE, O_RDWR | O_CLOEXEC)) < 0)
        refuse(worker, errno, "cannot open " VSOCK_DEVICE ": %m");
    if (fchdir(open_jail_directory(worker, top, parent)) < 0)
        refuse(worker, errno, "cannot enter the jail's directory: %m");
    snprintf(name, sizeof name, "%s/%s/%s", worker->args[top], parent, worker->request.id);
    jail.name = name;
    jail.uid = geteuid() == 0 ? worker->record.uid : 0;
    start_child(worker, &jail, vsock);
}

void spawn_qemu(Worker *worker)
{
    char disk[32];

    lock_record(worker);
    if (worker->record.pid)
        refuse(worker, EEXIST, "the jail has had its process");
    snprintf(disk, sizeof disk, "disk-%u.qcow2", worker->request.disk_layer);
    start_in_jail(worker,
                  (Jail){JAIL_QEMU, .program = worker->args[PRIVILEGED_ARG_QEMU], .disk = disk,
                         .kvm = worker->request.kvm},
                  PRIVILEGED_ARG_STATE_DIR, "machines");
}

/* With the request's descriptor as its standard input. */
static pid_t start_program(const Worker *worker, char *const *argv)
{
    pid_t child = fork();

    if (child < 0)
        refuse(worker, errno, "cannot start %s: %m", argv[0]);
    if (child == 0) {
        if (dup2(worker->fds[0], STDIN_FILENO) < 0 || chdir("/") < 0)
            _exit(EXIT_FAILURE);
        run(argv, STDERR_FILENO);
    }
    close(worker->fds[0]);
    return child;
}

/* hutch-egress gives up root before it reads from its socket. Its uid is unique on the host, since
 * this worker outlives it. */
void run_proxy(Worker *worker)
{
    char *upstream_ca = worker->args[PRIVILEGED_ARG_UPSTREAM_CA], uid[16];
    int status = 0;

    if (!is_daemons_socket(worker, worker->fds[0]))
        refuse(worker, EPERM, "the proxy's socket is not hutchd's");
    snprintf(uid, sizeof uid, "%u", LAST_JAIL_UID + getpid());

    pid_t proxy = start_program(worker, (char *[]){worker->args[PRIVILEGED_ARG_PROXY], uid,
                                                   *upstream_ca ? upstream_ca : NULL, NULL});
    poll(&(struct pollfd){.fd = worker->reply_fd, .events = POLLIN}, 1, -1);
    kill(proxy, SIGKILL);
    waitpid(proxy, &status, 0);
    reply(worker, status, NULL, 0);
}

void start_watchdog(Worker *worker)
{
    struct stat directory;
    int status = 0;

    if (fstat(worker->fds[0], &directory) < 0 || !S_ISDIR(directory.st_mode) ||
        directory.st_uid != worker->user)
        refuse(worker, EPERM, "the directory of deadlines is not hutchd's");

    pid_t watchdog =
        start_program(worker, (char *[]){worker->args[PRIVILEGED_ARG_WATCHDOG],
                                         worker->args[PRIVILEGED_ARG_RUNTIME_DIR], NULL});
    if (waitpid(watchdog, &status, 0) < 0 || status != 0)
        refuse(worker, EIO, "it has failed");
}
