/* A token bucket. The caller locks. */
#pragma once

#include <stdint.h>

/* Start from zeros, which is full. */
typedef struct {
    double spent;
    int64_t updated_at;
} Bucket;

typedef struct {
    int64_t per_second, capacity;
} Rate;

/* Takes as many tokens as there are, up to MOST, or none if there are fewer than LEAST. */
int64_t bucket_take(Bucket *bucket, Rate rate, int64_t least, int64_t most);
