/* The seals of the audit trails. A seal says which records a trail must hold, and is stored apart
 * from the trail's files. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *name;
    int64_t first, last; /* numbers of records */
    char *hash;          /* of the last */
} TrailRow;

TrailRow *trail_row_copy(const TrailRow *row);
void trail_row_free(TrailRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrailRow, trail_row_free)

/* Stores all the TrailRows, or none. */
bool store_put_trails(Store *store, const GPtrArray *rows, GError **error);

/* An array that owns its rows. */
GPtrArray *store_trails(Store *store, GError **error);
