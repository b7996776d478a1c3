/*
 * The system calls that workerd and esbuild may make. Any other fails with ENOSYS, so that a libc
 * which tries a newer call falls back to the one that is listed.
 *
 * Neither program can start a process, signal another, trace, mount or make a namespace, and only
 * workerd has sockets.
 */
#include "helpers/jail/jail.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* A call is allowed if the bits MASK of one ARGUMENT are VALUE. */
typedef struct {
    int call;
    unsigned argument;
    uint64_t mask, value;
} Rule;

// clang-format off
#define ANY(name) {.call = SCMP_SYS(name)}
#define MASKED(name, argument, mask, value) {SCMP_SYS(name), argument, mask, value}
#define ONLY(name, argument, value) MASKED(name, argument, UINT64_MAX, value)
#define FUTEX(operation) MASKED(futex, 1, (uint32_t)FUTEX_CMD_MASK, operation)
#define ADVICE(advice) ONLY(madvise, 2, advice)
#define END {.call = __NR_SCMP_ERROR}

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define THREAD_OPTIONS (CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static const Rule common_rules[] = {
    /* The filter is loaded before the program is. Nothing else in the jail can be executed. */
    ANY(execve), ANY(dup2), ANY(exit), ANY(exit_group),

    /* Files and descriptors. */
    ANY(openat), ANY(close), ANY(read), ANY(pread64), ANY(write), ANY(lseek), ANY(fstat),
    ANY(newfstatat), ANY(readlinkat), ANY(getcwd),
    ONLY(fcntl, 1, F_GETFD), ONLY(fcntl, 1, F_SETFD), ONLY(fcntl, 1, F_GETFL),
    ONLY(fcntl, 1, F_SETFL), ONLY(fcntl, 1, F_DUPFD_CLOEXEC),
    ANY(epoll_create1), ANY(epoll_ctl), ANY(epoll_pwait), ANY(eventfd2),

    /* Memory. */
    ANY(brk), ANY(mmap), ANY(mprotect), ANY(munmap),
    ADVICE(MADV_DONTNEED), ADVICE(MADV_FREE), ADVICE(MADV_HUGEPAGE), ADVICE(MADV_NOHUGEPAGE),

    /* Threads. clone3() hides its flags from a filter, and libc does without it. The futexes that
     * inherit priority or requeue are left out for their record of bugs. So is
     * sched_getaffinity(): V8 and Go would start threads for all the host's CPUs, though the jail
     * has the time of one. */
    MASKED(clone, 0, ~(uint64_t)THREAD_OPTIONS, THREAD),
    FUTEX(FUTEX_WAIT), FUTEX(FUTEX_WAKE), FUTEX(FUTEX_WAIT_BITSET), FUTEX(FUTEX_WAKE_BITSET),
    ANY(arch_prctl), ANY(getpid), ANY(gettid), ANY(sched_yield),

    /* Signals, which in a PID namespace reach only the process itself. */
    ANY(rt_sigaction), ANY(rt_sigprocmask), ANY(rt_sigreturn), ANY(sigaltstack), ANY(tgkill),
    ANY(restart_syscall),

    /* Clocks and facts. Limits can be read, but not set. */
    ANY(clock_gettime), ANY(gettimeofday), ANY(nanosleep), ANY(getrandom), ANY(uname),
    ONLY(prlimit64, 2, 0),
    END,
};

static const Rule workerd_rules[] = {
    /* The dynamic loader and libc. */
    ANY(access), ANY(readlink), ANY(stat), ANY(statx), ANY(set_tid_address), ANY(set_robust_list),
    ANY(rseq), ANY(sysinfo), ANY(time), ANY(clock_nanosleep), ANY(getcpu),

    /* V8 and tcmalloc. */
    ANY(mremap), ANY(pkey_alloc), ANY(pkey_free), ANY(pkey_mprotect), ADVICE(MADV_DONTFORK),
    ONLY(prctl, 0, PR_SET_NAME), ONLY(prctl, 0, PR_GET_NAME),
    ANY(getpriority), ANY(sched_getparam), ANY(sched_getscheduler),

    /* KJ's event loop, and its streams to hutchd. */
    ANY(epoll_wait), ANY(poll), ANY(dup), ANY(readv), ANY(writev),
    ONLY(ioctl, 1, FIONBIO), ONLY(ioctl, 1, FIOCLEX),
    ONLY(socket, 0, AF_UNIX), ONLY(socketpair, 0, AF_UNIX), ANY(connect), ANY(accept4),
    ANY(shutdown), ANY(getsockname), ANY(getpeername), ANY(getsockopt), ANY(recvfrom), ANY(sendto),
    END,
};

static const Rule esbuild_rules[] = {
    ANY(getdents64),
    END,
};
// clang-format on

static int add_rules(scmp_filter_ctx filter, const Rule *rules)
{
    int status = 0;

    for (const Rule *rule = rules; status == 0 && rule->call != __NR_SCMP_ERROR; rule++)
        status =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, rule->call, rule->mask ? 1 : 0,
                             SCMP_CMP(rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value));
    return status;
}

/* To join two sockets, KJ makes a pipe for splice(). It copies instead if there are too many. */
static int add_workerd_rules(scmp_filter_ctx filter)
{
    return add_rules(filter, workerd_rules)
               ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENFILE), SCMP_SYS(pipe2), 0);
}

void jail_allow_calls(JailKind kind)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int status = filter ? add_rules(filter, common_rules) : -ENOMEM;

    if (status == 0)
        status =
            kind == JAIL_WORKERD ? add_workerd_rules(filter) : add_rules(filter, esbuild_rules);
    errno = -(status ?: seccomp_load(filter));
    if (errno)
        err(EXIT_FAILURE, "cannot load the jail's seccomp filter");
    seccomp_release(filter);
}
