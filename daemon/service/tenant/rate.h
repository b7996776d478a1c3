/* A token bucket that holds a second's worth. It starts full when zeroed, and its owner locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t full_at; /* on the monotonic clock, in microseconds */
} RateLimit;

/* A PER_SECOND of 0 is no limit. */
bool rate_has_room(const RateLimit *limit, int64_t per_second);

/* Counts one, or returns false if there is no room. */
bool rate_take(RateLimit *limit, int64_t per_second);
