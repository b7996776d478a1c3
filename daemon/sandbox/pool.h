/*
 * The warm pool: guests that are restored and waiting, on shelves by template and shape. A guest
 * serves one sandbox and never comes back. Any thread may call.
 *
 * The host's shelves serve everybody. Every other shelf is one tenant's, and tenants have fair
 * shares of the room for those. A shelf grows while it is in demand.
 */
#pragma once

#include "daemon/sandbox/admission.h"
#include "daemon/sandbox/seeds.h"

typedef struct Pool Pool;

Pool *pool_new(Seeds *seeds, Admission *admission, Meter *meter, GError **error);

/* Guests of a template, in its own shape, to keep whether or not they are in demand. */
typedef struct {
    Template *template;
    unsigned size;
    const char *tenant; /* NULL for the host */
} Stock;

/* STOCKS, an array of Stock, replace the earlier ones. SIZE is that of a shelf whose template names
 * none, and the room for all is a multiple of it. */
void pool_set_stocks(Pool *pool, unsigned size, const GArray *stocks);

/* Gives up the template's shelves. */
void pool_retire(Pool *pool, const Template *template);

/* A guest from the shelf or, if that is empty, a new one. Returns the id that it answers to. */
char *pool_claim(Pool *pool, const Order *order, Instance *instance, GError **error);

typedef struct {
    Template *template;
    Resources resources;
    char *tenant; /* NULL for the host */
    unsigned ready, size;
} PoolStatus;

/* An array of PoolStatus. */
GArray *pool_status(Pool *pool);

/* Ends the threads and the waiting guests. */
void pool_close(Pool *pool);
