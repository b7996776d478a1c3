#include "daemon/service/tenant/rate.h"

#include <glib.h>

bool rate_has_room(const RateLimit *limit, int64_t per_second)
{
    RateLimit copy = *limit;

    return rate_take(&copy, per_second);
}

bool rate_take(RateLimit *limit, int64_t per_second)
{
    int64_t now = g_get_monotonic_time();
    int64_t full_at = MAX(limit->full_at, now) + (per_second ? G_USEC_PER_SEC / per_second : 0);

    if (full_at > now + G_USEC_PER_SEC)
        return false;
    limit->full_at = full_at;
    return true;
}
