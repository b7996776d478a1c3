/* The times that a benchmark has measured, and their percentiles. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* What was timed. Its strings must outlive the Timings. */
typedef struct {
    const char *name;
    enum {
        POOL_NOT_ASKED,
        POOL_HIT,
        POOL_MISS,
    } pool;
    int64_t bytes; /* if not 0, the figure is a rate */
} Path;

typedef struct Timings Timings;

Timings *timings_new(void);
void timings_free(Timings *timings);
void timings_add(Timings *timings, Path path, int64_t microseconds);

/* A new array with an object for each path, in the order of their first times. */
json_object *timings_describe(Timings *timings);

/* Prints such an array as a table. */
void timings_print(json_object *described);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timings, timings_free)
