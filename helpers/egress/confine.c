#include "helpers/egress/confine.h"

#include "common/scope.h"

#include <grp.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const int plain_calls[] = {
    /* Sockets, and the log. */
    SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(shutdown),
    SCMP_SYS(close), SCMP_SYS(write),
    /* Memory. */
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise),
    /* Threads. */
    SCMP_SYS(futex), SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(sched_yield), SCMP_SYS(gettid), SCMP_SYS(getpid), SCMP_SYS(exit), SCMP_SYS(exit_group),
    /* TLS. */
    SCMP_SYS(getrandom), SCMP_SYS(getrusage), SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday),
    SCMP_SYS(time)};

/* Calls whose argument, under a mask, must have a value. MSG_FASTOPEN would dial. */
static const struct {
    int call;
    unsigned argument;
    uint64_t mask, value;
} narrowed_calls[] = {
    {SCMP_SYS(sendto), 3, MSG_FASTOPEN, 0},
    {SCMP_SYS(sendmsg), 2, MSG_FASTOPEN, 0},
    {SCMP_SYS(setsockopt), 2, UINT32_MAX, SO_LINGER},
    {SCMP_SYS(mmap), 2, PROT_EXEC, 0},
    {SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
};

/* Another user needs a namespace of users for it, which a host may forbid. The filter leaves no way
 * to the network in any case. */
static bool drop_network(uid_t uid, GError **error)
{
    if (geteuid() != 0) {
        unshare(CLONE_NEWUSER | CLONE_NEWNET);
        return true;
    }
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno(error, "cannot make an empty network");
    return (setgroups(0, NULL) == 0 && setresgid(uid, uid, uid) == 0 &&
            setresuid(uid, uid, uid) == 0) ||
           fail_errno(error, "cannot give up root");
}

/* A set of rules that handles every access and grants none, where the kernel has Landlock. */
static bool drop_files(GError **error)
{
    struct landlock_ruleset_attr all = {.handled_access_fs =
                                            (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    auto_fd int rules = syscall(SYS_landlock_create_ruleset, &all, sizeof all, 0);

    return rules < 0 || syscall(SYS_landlock_restrict_self, rules, 0) == 0 ||
           fail_errno(error, "cannot enter Landlock");
}

/* Other calls seem not to exist, which is also how libc learns to use clone() for clone3(). */
static bool filter_calls(GError **error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int status = filter ? 0 : -ENOMEM;

    for (size_t i = 0; status == 0 && i < G_N_ELEMENTS(plain_calls); i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    for (size_t i = 0; status == 0 && i < G_N_ELEMENTS(narrowed_calls); i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, narrowed_calls[i].call, 1,
                                  SCMP_CMP(narrowed_calls[i].argument, SCMP_CMP_MASKED_EQ,
                                           narrowed_calls[i].mask, narrowed_calls[i].value));
    status = status ?: seccomp_load(filter);
    seccomp_release(filter);
    return status == 0 ||
           fail(error, ERROR_FAILED, "cannot load a seccomp filter: %s", g_strerror(-status));
}

bool confine(uid_t uid, GError **error)
{
    if (!drop_network(uid, error))
        return false;
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot give up privileges");
    return drop_files(error) && filter_calls(error);
}
