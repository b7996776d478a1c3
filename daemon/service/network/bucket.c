#include "daemon/service/network/bucket.h"

#include <glib.h>

int64_t bucket_take(Bucket *bucket, Rate rate, int64_t least, int64_t most)
{
    int64_t now = g_get_monotonic_time();
    double earned = (double)(now - bucket->updated_at) * (double)rate.per_second / G_USEC_PER_SEC;

    bucket->spent = CLAMP(bucket->spent - earned, 0, rate.capacity);
    bucket->updated_at = now;

    int64_t there = (int64_t)((double)rate.capacity - bucket->spent);
    int64_t taken = there < least ? 0 : MIN(there, most);
    bucket->spent += (double)taken;
    return taken;
}
