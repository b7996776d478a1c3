/*
 * The list covers hutchd, its libraries, and the programs that it runs: tar, mkfs.ext4, qemu-img
 * and the commands of secrets. So it has what ordinary programs use. It leaves out the interfaces
 * through which kernels are usually attacked: namespaces, mounts, BPF, io_uring, userfaultfd, perf,
 * keyrings, tracing, and unusual socket families.
 */
#include "daemon/confinement/syscalls.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define CLONE_NAMESPACES                                                                          \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

/* The names of the calls that are allowed with any arguments, between spaces. */
static const char allowed_calls[] =
    /* Descriptors. */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice copy_file_range "
    /* Files. */
    "open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
    "statfs fstatfs getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir link linkat "
    "symlink symlinkat readlink readlinkat rename renameat renameat2 unlink unlinkat mknod mknodat "
    "truncate ftruncate fallocate fadvise64 readahead fsync fdatasync sync_file_range syncfs umask "
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat getxattr lgetxattr "
    "fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr "
    "lremovexattr fremovexattr "
    /* Sockets. */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg "
    /* Waiting, and time. */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "futex nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm "
    "getitimer setitimer timer_create timer_settime timer_gettime timer_delete timerfd_create "
    "timerfd_settime timerfd_gettime pause restart_syscall "
    /* Memory. */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock munlock memfd_create membarrier "
    /* Signals. */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack signalfd4 kill tkill tgkill pidfd_open pidfd_send_signal "
    /* Threads and processes. */
    "fork vfork execve execveat exit exit_group wait4 waitid arch_prctl prctl rseq set_robust_list "
    "set_tid_address sched_yield sched_getaffinity sched_setaffinity sched_getparam "
    "sched_getscheduler sched_getattr sched_setattr sched_get_priority_min sched_get_priority_max "
    "getpriority setpriority getrlimit setrlimit prlimit64 getrusage setsid setpgid "
    /* libvirt and others set the ids and capabilities that they have, and fail if they cannot. */
    "setuid setgid setreuid setregid setresuid setresgid capset "
    /* Questions about the process and the host. */
    "getpid getppid gettid getsid getpgid getpgrp getuid geteuid getresuid getgid getegid "
    "getresgid getgroups capget getcpu getrandom sysinfo uname "
#ifdef __SANITIZE_ADDRESS__
    /* The search for leaks stops the threads. */
    "ptrace "
#endif
    /* A program may confine itself further. */
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self";

/* Matches a call whose arguments have certain values under a mask. A mask of 0 matches all. */
typedef struct {
    int call;
    struct {
        uint64_t mask, value;
    } arguments[3];
} Rule;

/* The kernel ignores the upper half of an int's register. */
#define INT(value)        \
    {                     \
        UINT32_MAX, value \
    }

/* clone3() hides its flags from a filter. It fails with ENOSYS, and libc then uses clone(). */
static const Rule allowed_rules[] = {
    {SCMP_SYS(clone), {{CLONE_NAMESPACES, 0}}},
    {SCMP_SYS(socketpair), {INT(AF_UNIX)}},
    {SCMP_SYS(socket), {INT(AF_UNIX)}},
    {SCMP_SYS(socket), {INT(AF_INET)}},
    {SCMP_SYS(socket), {INT(AF_INET6)}},
    {SCMP_SYS(socket), {INT(AF_NETLINK), {0}, INT(NETLINK_ROUTE)}},
};

/* After `sudo hutchd`, these would type into the terminal of whoever started it. */
static const Rule denied_rules[] = {
    {SCMP_SYS(ioctl), {{0}, INT(TIOCSTI)}},
    {SCMP_SYS(ioctl), {{0}, INT(TIOCLINUX)}},
};

/* These functions return 0 or a negative errno, as libseccomp's do. */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const Rule *rule)
{
    struct scmp_arg_cmp tests[G_N_ELEMENTS(rule->arguments)];
    unsigned count = 0;

    for (unsigned i = 0; i < G_N_ELEMENTS(tests); i++)
        if (rule->arguments[i].mask)
            tests[count++] =
                SCMP_CMP(i, SCMP_CMP_MASKED_EQ, rule->arguments[i].mask, rule->arguments[i].value);
    return seccomp_rule_add_array(filter, action, rule->call, count, tests);
}

/* ACTION is for the calls in NAMES and those that match RULES, and OTHERWISE for the rest. */
static int load_filter(uint32_t action, const char *names, const Rule *rules, size_t count,
                       uint32_t otherwise)
{
    g_auto(GStrv) calls = g_strsplit(names, " ", -1);
    scmp_filter_ctx filter = seccomp_init(otherwise);

    /* Before Linux 5.16, a filter would also turn on a slow mitigation of Spectre. */
    int status = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1) : -ENOMEM;
    for (char **call = calls; status == 0 && *call; call++)
        status = seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(*call), 0);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = add_rule(filter, action, &rules[i]);
    status = status ?: seccomp_load(filter);
    seccomp_release(filter);
    return status;
}

/* libseccomp cannot make exceptions to a rule, so they are a filter of their own. It sets
 * no_new_privs by itself. */
bool syscalls_restrict(GError **error)
{
    int status = load_filter(SCMP_ACT_ERRNO(EPERM), "", denied_rules, G_N_ELEMENTS(denied_rules),
                             SCMP_ACT_ALLOW);

    if (status == 0)
        status = load_filter(SCMP_ACT_ALLOW, allowed_calls, allowed_rules,
                             G_N_ELEMENTS(allowed_rules), SCMP_ACT_ERRNO(ENOSYS));
    return status == 0 ||
           fail(error, ERROR_FAILED, "cannot load a seccomp filter: %s", g_strerror(-status));
}
