/*
 * ASan looks for leaks in exit(). hutchd leaves by _exit(), with its threads still running.
 */
#include "tests/sanitizers/original.h"

#include <errno.h>
#include <sanitizer/lsan_interface.h>
#include <string.h>
#include <unistd.h>

static pid_t own_pid;
static void (*leave)(int);

__attribute__((constructor)) static void remember_process(void)
{
    own_pid = getpid();
    leave = ORIGINAL(_exit);
}

/* A forked child has lost the other threads, and with them the pointers on their stacks. The search
 * stops threads with ptrace, which hutch-egress has forbidden itself. The daemon's parts are made
 * to last, so a start that fails exits without taking them apart. */
void _exit(int status)
{
    if (status == 0 && getpid() == own_pid &&
        strcmp(program_invocation_short_name, "hutch-egress") != 0)
        __lsan_do_recoverable_leak_check();
    leave(status);
    __builtin_unreachable();
}
