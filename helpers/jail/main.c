/*
 * hutch-jail: starts one QEMU in a jail, stores its pid, and exits. hutchd runs it.
 *
 * It is a program of its own because it is small and has one thread, so that copying it costs
 * little and its child may do anything before the exec. QEMU adds seccomp itself.
 */
#include "helpers/jail/terms.h"
#include "helpers/jail/walls.h"

#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USAGE                                                                               \
    "usage: hutch-jail --directory DIR --disk NAME [--last-fd N] [--uid N] [--cgroup DIR] " \
    "[--kvm] -- PROGRAM..."

#define NAMESPACES \
    (CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

/* Returns the program and its arguments. */
static char **parse(int argc, char **argv, Jail *jail, unsigned *last_fd)
{
    static const struct option options[] = {
        {"directory", required_argument, NULL, 'd'},
        {"disk", required_argument, NULL, 'w'},
        {"last-fd", required_argument, NULL, 'f'},
        {"uid", required_argument, NULL, 'u'},
        {"cgroup", required_argument, NULL, 'c'},
        {"kvm", no_argument, NULL, 'k'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        if (option == 'd')
            jail->directory = optarg;
        else if (option == 'w')
            jail->disk = optarg;
        else if (option == 'f')
            *last_fd = strtoul(optarg, NULL, 10);
        else if (option == 'u')
            jail->uid = strtoul(optarg, NULL, 10);
        else if (option == 'c')
            jail->cgroup = optarg;
        else if (option == 'k')
            jail->kvm = true;
        else
            errx(EXIT_FAILURE, USAGE);
    }
    if (!jail->directory || !jail->disk || optind == argc)
        errx(EXIT_FAILURE, USAGE);
    return argv + optind;
}

/* The child is born in its cgroup: moving a process there makes the kernel wait for all CPUs. */
static pid_t fork_into(const Jail *jail)
{
    struct clone_args how = {.flags = jail->uid ? NAMESPACES : 0, .exit_signal = SIGCHLD};

    if (jail->cgroup) {
        int cgroup = open(jail->cgroup, O_PATH | O_CLOEXEC);

        if (cgroup < 0)
            err(EXIT_FAILURE, "cannot open %s", jail->cgroup);
        how.flags |= CLONE_INTO_CGROUP;
        how.cgroup = cgroup;
    }

    pid_t child = syscall(SYS_clone3, &how, sizeof how);
    if (child < 0)
        err(EXIT_FAILURE, "cannot start a process in a jail");
    return child;
}

/* A core file would hold the tenant's data. */
static _Noreturn void run_confined(const Jail *jail, char **program)
{
    sigset_t none;

    sigemptyset(&none);
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        err(EXIT_FAILURE, "cannot set the process apart");
    if (jail->uid) {
        change_root(jail);
        change_user(jail);
    }
    restrict_files(jail);
    execv(program[0], program);
    err(EXIT_FAILURE, "cannot run %s", program[0]);
}

int main(int argc, char **argv)
{
    Jail jail = {0};
    unsigned last_fd = STDERR_FILENO;
    char **program = parse(argc, argv, &jail, &last_fd);
    int go_ahead[2];

    if (close_range(last_fd + 1, ~0U, 0) < 0)
        err(EXIT_FAILURE, "cannot close descriptors");
    if (chdir(jail.directory) < 0)
        err(EXIT_FAILURE, "cannot enter %s", jail.directory);
    if (pipe2(go_ahead, O_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");

    /* No hutchd would ever find a QEMU whose pid is not stored, so the child waits for that. */
    pid_t child = fork_into(&jail);
    if (child == 0) {
        close(go_ahead[1]);
        if (read(go_ahead[0], &(char){0}, 1) != 1)
            return EXIT_FAILURE;
        run_confined(&jail, program);
    }

    int file = open(FILE_PID, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0 || dprintf(file, "%d %u\n", child, jail.uid) < 0 || write(go_ahead[1], "", 1) != 1)
        err(EXIT_FAILURE, "cannot write %s/" FILE_PID, jail.directory);
    return EXIT_SUCCESS;
}
