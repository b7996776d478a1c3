/*
 * hutchd can run code of its own choosing in a jail, without QEMU's filter. This one denies that
 * code the parts of the kernel that hutchd's own filter is there to keep from it.
 */
#include "helpers/jail/jail.h"

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/socket.h>

/* Mounts and the other namespaces need a capability, which only a user namespace could give.
 * clone3() hides its flags from a filter. It fails with ENOSYS, and libc then uses clone(). */
static const int denied_calls[] = {
    SCMP_SYS(unshare),          SCMP_SYS(setns),
    SCMP_SYS(clone3),           SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter),   SCMP_SYS(io_uring_register),
    SCMP_SYS(add_key),          SCMP_SYS(request_key),
    SCMP_SYS(keyctl),           SCMP_SYS(bpf),
    SCMP_SYS(perf_event_open),  SCMP_SYS(userfaultfd),
    SCMP_SYS(modify_ldt),       SCMP_SYS(ptrace),
    SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
};

void jail_deny_calls(void)
{
    const uint32_t deny = SCMP_ACT_ERRNO(ENOSYS);
    const struct {
        int call;
        struct scmp_arg_cmp test;
    } denied_uses[] = {
        {SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)},
        {SCMP_SYS(socket), SCMP_A0(SCMP_CMP_NE, AF_UNIX)},
        {SCMP_SYS(socketpair), SCMP_A0(SCMP_CMP_NE, AF_UNIX)},
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? 0 : -ENOMEM;

    for (size_t i = 0; status == 0 && i < sizeof denied_calls / sizeof *denied_calls; i++)
        status = seccomp_rule_add(filter, deny, denied_calls[i], 0);
    for (size_t i = 0; status == 0 && i < sizeof denied_uses / sizeof *denied_uses; i++)
        status = seccomp_rule_add(filter, deny, denied_uses[i].call, 1, denied_uses[i].test);
    errno = -(status ?: seccomp_load(filter));
    if (errno)
        err(EXIT_FAILURE, "cannot load the jail's seccomp filter");
    seccomp_release(filter);
}
