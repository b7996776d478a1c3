/*
 * The child shares the agent's memory until it executes, as after vfork(), so no page table is
 * copied. It is created inside its cgroup, because moving a task there waits for an RCU grace
 * period. Until it executes, it only makes system calls: it allocates nothing and takes no lock.
 */
#include "guest-agent/spawn.h"

#include "proto/link.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

enum {
    CHILD_STACK_SIZE = 32 * 1024
};

typedef enum {
    STEP_SET_UP,
    STEP_ENTER_CWD,
    STEP_EXECUTE,
} Step;

typedef struct {
    const Command *command;
    int standard[3]; /* the child's first three descriptors */
    Step step;       /* how far the child got, */
    int cause;       /* and the negative errno that stopped it there */
} Launch;

static void launch_close(Launch *launch)
{
    for (int i = 0; i < 3; i++)
        close_fd_at(&launch->standard[i]);
}

/* The pipe must belong to the user, or opening /dev/stdout would be denied. */
static int open_pipe(const Account *account, int *reading, int *writing, const int *agents)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *reading = ends[0];
    *writing = ends[1];
    if (fcntl(*agents, F_SETFL, O_NONBLOCK) < 0 || fchown(*agents, account->uid, account->gid) < 0)
        return -errno;
    return 0;
}

static int open_pipes(Launch *launch, Child *child)
{
    const Account *account = launch->command->account;
    int *standard = launch->standard;
    int *out = &child->output[CHANNEL_MAIN];
    int *error = &child->output[CHANNEL_STDERR];
    int result = open_pipe(account, out, &standard[STDOUT_FILENO], out)
                     ?: open_pipe(account, error, &standard[STDERR_FILENO], error);

    if (result < 0)
        return result;
    if (launch->command->has_stdin)
        return open_pipe(account, &standard[STDIN_FILENO], &child->input, &child->input);
    standard[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return standard[STDIN_FILENO] < 0 ? -errno : 0;
}

static int configure_terminal(int terminal, const Command *command)
{
    struct termios settings;

    if (tcgetattr(terminal, &settings) < 0)
        return -errno;
    settings.c_iflag |= IUTF8;
    if (tcsetattr(terminal, TCSANOW, &settings) < 0 ||
        ioctl(terminal, TIOCSWINSZ, &command->window) < 0 ||
        fchown(terminal, command->account->uid, -1) < 0)
        return -errno;
    return 0;
}

static int open_pty(Launch *launch, Child *child)
{
    int master = child->input = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

    if (master < 0 || unlockpt(master) < 0 ||
        (child->output[CHANNEL_MAIN] = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0 ||
        (child->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return -errno;
    for (int i = 0; i < 3; i++)
        if ((launch->standard[i] = fcntl(child->terminal, F_DUPFD_CLOEXEC, 0)) < 0)
            return -errno;
    return configure_terminal(child->terminal, launch->command);
}

static int set_up(const Launch *launch)
{
    sigset_t none;

    for (int i = 0; i < 3; i++)
        if (dup2(launch->standard[i], i) < 0)
            return -errno;
    sigemptyset(&none);
    if (sigprocmask(SIG_SETMASK, &none, NULL) < 0 || setsid() < 0 ||
        (launch->command->has_pty && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return -errno;
    return account_become(launch->command->account);
}

static int execute(const Command *command, const char *path)
{
    const char **argv = command->argv;
    const char *name = argv[0];

    execve(path, (char **)argv, command->environment);
    if (errno != ENOEXEC)
        return -errno;

    argv[-1] = "/bin/sh";
    argv[0] = path;
    execve(argv[-1], (char **)argv - 1, command->environment);
    argv[0] = name;
    return -ENOEXEC;
}

/* As execvp() does, but that would search the agent's PATH instead of the command's. */
static int search_and_execute(const Command *command)
{
    const char *name = command->argv[0];
    int cause = -ENOENT;

    if (!*name || strchr(name, '/'))
        return execute(command, name);
    for (const char *directory = command->search_path, *end;; directory = end + 1) {
        char path[PATH_MAX];

        end = strchrnul(directory, ':');
        if (end - directory + strlen(name) + 2 <= sizeof path) {
            char *tail = mempcpy(path, directory, end - directory);
            stpcpy(stpcpy(tail, end == directory ? "" : "/"), name);

            int result = execute(command, path);
            if (result != -ENOENT && result != -ENOTDIR && result != -EACCES)
                return result;
            if (result == -EACCES && access(path, F_OK) == 0)
                cause = result;
        }
        if (!*end)
            return cause;
    }
}

static int launch_program(Launch *launch)
{
    int result = set_up(launch);

    if (result < 0)
        return result;
    launch->step = STEP_ENTER_CWD;
    if (chdir(launch->command->cwd) < 0)
        return -errno;
    launch->step = STEP_EXECUTE;
    return search_and_execute(launch->command);
}

static _Noreturn void run_child(Launch *launch)
{
    launch->cause = launch_program(launch);
    _exit(EXIT_FAILURE);
}

/* glibc has no clone3(), and syscall() cannot return on a new stack. */
static long clone_and_run(struct clone_args *arguments, Launch *launch)
{
    long result = SYS_clone3;

    __asm__ volatile("syscall\n\t"
                     "test %%rax, %%rax\n\t"
                     "jnz 1f\n\t"
                     "mov %[launch], %%rdi\n\t"
                     "call *%[run]\n"
                     "1:"
                     : "+a"(result)
                     : "D"(arguments),
                       "S"(sizeof *arguments), [launch] "d"(launch), [run] "b"(run_child)
                     : "rcx", "r11", "cc", "memory");
    return result;
}

static int start_child(Launch *launch, const Cgroup *cgroup, Child *child)
{
    _Alignas(16) char stack[CHILD_STACK_SIZE];
    struct clone_args arguments = {
        .flags = CLONE_VM | CLONE_VFORK | CLONE_PIDFD | CLONE_INTO_CGROUP,
        .pidfd = (uintptr_t)&child->pidfd,
        .exit_signal = SIGCHLD,
        .stack = (uintptr_t)stack,
        .stack_size = sizeof stack,
        .cgroup = cgroup->fd,
    };
    long pid = clone_and_run(&arguments, launch);

    if (pid < 0)
        return pid;
    child->pid = pid;
    if (launch->cause < 0)
        waitpid(pid, NULL, 0);
    return launch->cause;
}

static int explain(const Launch *launch, int cause, Failure *failure)
{
    const Command *command = launch->command;
    const char *name = command->argv[0];

    if (launch->step == STEP_ENTER_CWD)
        return fail(failure, cause == -EACCES ? "denied" : "invalid",
                    "cannot enter the working directory %.800s: %s", command->cwd,
                    strerror(-cause));
    if (launch->step == STEP_SET_UP || cause == -ENOMEM || cause == -EAGAIN)
        return fail_with(failure, cause, "cannot start %s", name);
    if (cause == -ENOENT)
        return fail(failure, "command_not_found", "%.800s: %s", name,
                    strchr(name, '/') ? "no such program, or its interpreter is missing"
                                      : "command not found");
    return fail(failure, "not_runnable", "cannot run %.800s: %s", name, strerror(-cause));
}

int spawn(const Command *command, const Cgroup *cgroup, Child *child, Failure *failure)
{
    __attribute__((cleanup(launch_close))) Launch launch = {command, .standard = {-1, -1, -1}};

    *child = CHILD_NONE;
    int result = (command->has_pty ? open_pty : open_pipes)(&launch, child)
                     ?: start_child(&launch, cgroup, child);
    return result < 0 ? explain(&launch, result, failure) : 0;
}

void child_close(Child *child)
{
    close_fd_at(&child->pidfd);
    close_fd_at(&child->input);
    close_fd_at(&child->output[CHANNEL_MAIN]);
    close_fd_at(&child->output[CHANNEL_STDERR]);
    close_fd_at(&child->terminal);
}
