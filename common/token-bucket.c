#include "common/token-bucket.h"

#include <glib.h>

int64_t token_bucket_available(TokenBucket *bucket, TokenRate rate)
{
    int64_t now = g_get_monotonic_time();
    double earned = (double)(now - bucket->updated_at) * (double)rate.per_second / G_USEC_PER_SEC;

    bucket->spent = CLAMP(bucket->spent - earned, 0, rate.capacity);
    bucket->updated_at = now;
    return (int64_t)((double)rate.capacity - bucket->spent);
}

int64_t token_bucket_take(TokenBucket *bucket, TokenRate rate, int64_t least, int64_t most)
{
    int64_t available = token_bucket_available(bucket, rate);
    int64_t taken = available < least ? 0 : MIN(available, most);

    bucket->spent += (double)taken;
    return taken;
}
