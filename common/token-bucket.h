/* A token bucket, for limiting a rate. The caller does any locking. */
#pragma once

#include <stdint.h>

/* One that is zeroed is full. */
typedef struct {
    double spent;
    int64_t updated_at;
} TokenBucket;

/* It is passed with each call, so a limit may change at any time. */
typedef struct {
    int64_t per_second, capacity;
} TokenRate;

int64_t token_bucket_available(TokenBucket *bucket, TokenRate rate);

/* Takes as many tokens as there are, up to MOST, or none if there are fewer than LEAST. Returns how
 * many it took. */
int64_t token_bucket_take(TokenBucket *bucket, TokenRate rate, int64_t least, int64_t most);
