/* The retry policy for downloads: the number of attempts, and the delays between them. */
#pragma once

enum {
    RETRY_ATTEMPTS = 5,
    RETRY_FIRST_PAUSE_MS = 500,
    /* A server that asks for a longer delay is enforcing a quota, so a retry is pointless. */
    RETRY_LONGEST_PAUSE_MS = 60 * 1000,
};

/* Returns the delay after the failure of ATTEMPT, which counts from 1. */
static inline int retry_pause_ms(int attempt)
{
    return RETRY_FIRST_PAUSE_MS << (attempt - 1);
}
