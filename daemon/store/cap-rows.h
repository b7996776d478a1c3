/* What is stored of the operator's cap on a tenant's network. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *tenant;
    char *policy; /* JSON */
} CapRow;

void cap_row_free(CapRow *row);

bool store_put_cap(Store *store, const CapRow *row, GError **error);
bool store_delete_cap(Store *store, const char *tenant, GError **error);

/* Returns an array that owns its rows. */
GPtrArray *store_caps(Store *store, GError **error);
