#include "daemon/runtime/demand.h"

#include <limits.h>

unsigned demand_level(const Demand *demand, int64_t now)
{
    int64_t halvings = (now - demand->peak_at) / DEMAND_HALF_LIFE_MS;

    return halvings < (int64_t)sizeof demand->peak * CHAR_BIT ? demand->peak >> halvings : 0;
}

void demand_note_claim(Demand *demand, int64_t now)
{
    if (now >= demand->window_ends_at) {
        demand->window_ends_at = now + DEMAND_WINDOW_MS;
        demand->in_window = 0;
    }
    if (++demand->in_window >= demand_level(demand, now)) {
        demand->peak = demand->in_window;
        demand->peak_at = now;
    }
}
