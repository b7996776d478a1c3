/* What hutchd tells hutch-watchdog of one jail: a file, named after the jail, in a directory that
 * does not outlast the host's boot. hutchd holds an exclusive flock() on that directory while it
 * runs. */
#pragma once

#include <stdint.h>

typedef struct {
    /* Only for the next hutchd. The watchdog goes by root's record of the jail. */
    int64_t pid;
    /* 1 if the CPU limit is a request's. It then counts from when the watchdog takes over. */
    int64_t limits_each_request;
    /* Since 1970. It is 0 for a process that no sandbox has yet. */
    int64_t expires_at_ms;
    /* Of the process's CPU time, or 0 for no limit. */
    int64_t cpu_limit_ms;
    /* Set by the watchdog. */
    int64_t stopped;
} JailDeadline;
