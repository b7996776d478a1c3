/* What hutchd tells hutch-watchdog of one machine: a file, named after the machine, in a directory
 * that does not outlast the host's boot. hutchd holds an exclusive flock() on that directory while
 * it runs. */
#pragma once

#include <stdint.h>

typedef struct {
    /* Only for the next hutchd. The watchdog goes by root's record of the jail. */
    int64_t pid;
    int64_t unused;
    /* Since 1970. It is 0 for a machine that no sandbox has yet. */
    int64_t expires_at_ms;
    /* Of the process's CPU time, or 0 for no limit. */
    int64_t cpu_limit_ms;
    /* Set by the watchdog. */
    int64_t stopped;
} MachineDeadline;
