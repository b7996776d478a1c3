/* The times that a benchmark has taken, and their percentiles. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* What was timed. Its strings must outlast the figures. */
typedef struct {
    const char *name;
    enum {
        POOL_NOT_ASKED,
        POOL_HIT,
        POOL_MISS,
    } pool;
    int64_t bytes; /* if not 0, the figure is a rate */
} Path;

typedef struct Figures Figures;

Figures *figures_new(void);
void figures_free(Figures *figures);
void figures_add(Figures *figures, Path path, int64_t microseconds);

/* A new array with an object for each path, in the order of their first times. */
json_object *figures_describe(Figures *figures);

/* Prints such an array as a table. */
void figures_print(json_object *described);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Figures, figures_free)
