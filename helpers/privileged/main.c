/*
 * hutch-privileged: does for hutchd what needs root. protocol.h lists the verbs.
 *
 * It trusts its command line, which hutchd wrote before giving up root, and nothing that hutchd
 * says or stores afterwards. It exits when hutchd does, and machines run on.
 */
#include "common/packet.h"
#include "common/scope.h"
#include "helpers/privileged/request.h"
#include "helpers/privileged/worker.h"

#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

void reply(const Worker *worker, uint32_t value, const int *fds, size_t fd_count)
{
    packet_send(worker->reply_fd, &(PrivilegedReply){.value = value}, sizeof(PrivilegedReply), fds,
                fd_count);
    _exit(EXIT_SUCCESS);
}

void refuse(const Worker *worker, int error, const char *format, ...)
{
    PrivilegedReply refusal = {.error = error};
    va_list args;

    va_start(args, format);
    vsnprintf(refusal.message, sizeof refusal.message, format, args);
    va_end(args);
    if (worker->undoes_jail) {
        end_process(&worker->record);
        free_jail(worker);
    }
    packet_send(worker->reply_fd, &refusal, sizeof refusal, NULL, 0);
    _exit(EXIT_FAILURE);
}

bool is_daemons_socket(const Worker *worker, int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == worker->daemon;
}

static int open_or_refuse(const Worker *worker, const char *path, int flags)
{
    int fd = open(path, flags | O_NOCTTY);

    if (fd < 0)
        refuse(worker, errno, "cannot open %s: %m", path);
    return fd;
}

static void check_kvm(Worker *worker)
{
    open_or_refuse(worker, "/dev/kvm", O_RDWR);
}

static void check_vsock(Worker *worker)
{
    if (geteuid() != 0)
        refuse(worker, EPERM, "only root can prove itself to a guest over vsock");
    open_or_refuse(worker, VSOCK_DEVICE, O_RDWR);
}

static void open_settings(Worker *worker)
{
    int fd = open_or_refuse(worker, worker->args[PRIVILEGED_ARG_SETTINGS], O_RDONLY | O_NONBLOCK);

    reply(worker, 0, &fd, 1);
}

static void remove_socket(Worker *worker)
{
    const char *path = worker->args[PRIVILEGED_ARG_SOCKET];
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
}

static void remove_runtime_dir(Worker *worker)
{
    rmdir(worker->args[PRIVILEGED_ARG_RUNTIME_DIR]);
}

static void (*const verbs[])(Worker *worker) = {
    [PRIVILEGED_CHECK_KVM] = check_kvm,
    [PRIVILEGED_CHECK_VSOCK] = check_vsock,
    [PRIVILEGED_ENABLE_CGROUPS] = enable_cgroups,
    [PRIVILEGED_FILTER_VSOCK] = filter_vsock,
    [PRIVILEGED_OPEN_SETTINGS] = open_settings,
    [PRIVILEGED_REMOVE_SOCKET] = remove_socket,
    [PRIVILEGED_REMOVE_RUNTIME_DIR] = remove_runtime_dir,
    [PRIVILEGED_RUN_PROXY] = run_proxy,
    [PRIVILEGED_START_WATCHDOG] = start_watchdog,
    [PRIVILEGED_CREATE] = create_jail,
    [PRIVILEGED_SPAWN] = spawn_qemu,
    [PRIVILEGED_FIND] = find_process,
    [PRIVILEGED_OPEN_MEMORY] = open_memory,
    [PRIVILEGED_DIAL] = dial_guest,
    [PRIVILEGED_CONFINE_WORKER] = confine_vhost_worker,
    [PRIVILEGED_KILL] = kill_process,
    [PRIVILEGED_DESTROY] = destroy_jail,
    [PRIVILEGED_START_WORKERD] = start_workerd,
    [PRIVILEGED_RUN_ESBUILD] = run_esbuild,
    [PRIVILEGED_REMOVE] = remove_jail,
};

/* Only the helper holds its socket, so that hutchd sees when it dies. */
static _Noreturn void serve(Worker *worker, size_t length, const int *fds, size_t fd_count)
{
    worker->reply_fd = fds[0];
    worker->fds = fds + 1;
    signal(SIGCHLD, SIG_DFL);
    if (!is_daemons_socket(worker, worker->reply_fd) || dup2(STDOUT_FILENO, STDIN_FILENO) < 0)
        _exit(EXIT_FAILURE);

    const char *problem = request_check(&worker->request, length, fd_count - 1);
    if (problem)
        refuse(worker, EINVAL, "%s", problem);
    verbs[worker->request.verb](worker);
    reply(worker, 0, NULL, 0);
}

/* Returns false once hutchd has gone. A request that gets no worker has its socket closed. */
static bool dispatch(Worker worker)
{
    /* There is room to spare, so that too many bytes or descriptors are noticed. */
    PrivilegedRequest received[2] = {0};
    int fds[PRIVILEGED_MAX_FDS + 1];
    size_t fd_count = PRIVILEGED_MAX_FDS + 1;
    ssize_t length = packet_receive(STDIN_FILENO, received, sizeof received, fds, &fd_count);

    worker.request = received[0];
    if (fd_count > 0 && fork() == 0)
        serve(&worker, length, fds, fd_count);
    for (size_t i = 0; i < fd_count; i++)
        close(fds[i]);
    return length > 0;
}

/* The records say whom root may signal, so nobody else may be able to replace them. */
static void enter_own_directory(const char *runtime_dir)
{
    auto_free char *copy = strdup(runtime_dir);
    const char *path = dirname(copy);
    struct stat status;

    if (chdir(path) < 0 || stat(".", &status) < 0)
        err(EXIT_FAILURE, "cannot enter %s", path);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        errx(EXIT_FAILURE, "only uid %u may be able to write to %s", geteuid(), path);
    if ((mkdir(RECORDS_DIR, 0700) < 0 && errno != EEXIST) ||
        (mkdir(UIDS_DIR, 0700) < 0 && errno != EEXIST))
        err(EXIT_FAILURE, "cannot make a directory in %s", path);
}

int main(int argc, char **argv)
{
    sigset_t all;

    if (argc != PRIVILEGED_ARG_COUNT)
        errx(EXIT_FAILURE, "only hutchd starts this program");

    /* A hutchd that is told to stop needs its helper until it has. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_IGN);
    umask(022);
    enter_own_directory(argv[PRIVILEGED_ARG_RUNTIME_DIR]);

    /* This loads the name service's modules, once for all workers. */
    getpwuid(FIRST_JAIL_UID);

    Worker worker = {argv, strtoul(argv[PRIVILEGED_ARG_USER], NULL, 10), .daemon = getppid()};
    worker.needs_cgroups = worker.user != geteuid() && set_up_cgroups();
    while (dispatch(worker))
        continue;
    return EXIT_SUCCESS;
}
