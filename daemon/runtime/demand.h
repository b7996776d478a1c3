/* How many guests a bucket is asked for at once: the most claims within one recent second. */
#pragma once

#include <stdint.h>

enum {
    /* About what it takes to replace a guest on a busy host. */
    DEMAND_WINDOW_MS = 1000,
    DEMAND_HALF_LIFE_MS = 60 * 1000,
};

/* It starts as zeros. Times are in milliseconds, and never go back. */
typedef struct {
    int64_t window_ends_at, peak_at;
    unsigned in_window, peak;
} Demand;

void demand_note_claim(Demand *demand, int64_t now);

/* The peak, halved for each half-life since it was last reached. */
unsigned demand_level(const Demand *demand, int64_t now);
