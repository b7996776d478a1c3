/* The stored row of a sandbox's port that has a URL. It is deleted when the sandbox ends. */
#pragma once

#include "daemon/store/store.h"

enum {
    EVERY_PORT = 0 /* stands for the ports that have no row of their own */
};

typedef struct {
    char *id; /* PORT-SANDBOX */
    char *sandbox;
    int64_t port;
    char *token;       /* grants this port alone, to the sandbox's creator: see exposure_token() */
    char *key;         /* the API key that set the options, or NULL */
    int64_t is_public; /* applies only while that key exists */
    char *host;        /* the Host header that the server receives instead, or NULL */
    int64_t created_at;
} ExposureRow;

void exposure_row_free(ExposureRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExposureRow, exposure_row_free)

bool store_put_exposure(Store *store, const ExposureRow *row, GError **error);
bool store_delete_exposure(Store *store, const char *id, GError **error);

/* An array that owns its rows, by port. */
GPtrArray *store_exposures(Store *store, const char *sandbox, GError **error);
bool store_has_exposures(Store *store);
