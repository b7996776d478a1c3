/* Finds a request's route in a table. */
#pragma once

#include "daemon/front/http/request.h"

/* The first member of each of the table's rows. A `*` in the pattern stands for one segment. */
typedef struct {
    const char *method;
    const char *pattern;
} RouteKey;

/* Returns the row, and the segments that its stars matched; or fails with ERROR_NO_ROUTE or
 * ERROR_METHOD. */
const void *router_find(Request *request, const void *rows, size_t count, size_t row_size,
                        GStrv *segments, GError **error);

#define ROUTER_FIND(request, table, segments, error) \
    router_find(request, table, G_N_ELEMENTS(table), sizeof *(table), segments, error)
