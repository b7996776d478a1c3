/* Every wait ends at a deadline: a time on the monotonic clock, in milliseconds. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

typedef int64_t Deadline;

#define DEADLINE_NEVER INT64_MAX

static inline Deadline deadline_after(int64_t milliseconds)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 + milliseconds;
}

/* The time left as poll() takes it: 0 once the deadline has passed, -1 for never. */
static inline int deadline_remaining(Deadline deadline)
{
    if (deadline == DEADLINE_NEVER)
        return -1;

    int64_t left = deadline - deadline_after(0);
    return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}
