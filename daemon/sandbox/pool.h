/*
 * The warm pool: guests that are restored and waiting, on one shelf for each template and shape.
 * A guest serves one sandbox and never comes back. Any thread may call.
 */
#pragma once

#include "daemon/sandbox/admission.h"
#include "daemon/sandbox/seeds.h"

typedef struct Pool Pool;

/* Starts the thread that keeps SIZE guests on each shelf. */
Pool *pool_new(Seeds *seeds, Admission *admission, unsigned size);

/* Keeps this shelf filled for good. Others are filled while they are in demand. */
void pool_stock(Pool *pool, const Template *template, const Shape *shape);

/* A guest from the shelf or, if that is empty, a new one. Returns the id that it answers to. */
char *pool_claim(Pool *pool, const Template *template, const Shape *shape, Instance *instance,
                 GError **error);

typedef struct {
    const Template *template;
    Shape shape;
    unsigned ready, size;
} ShelfStatus;

/* An array of ShelfStatus. */
GArray *pool_status(Pool *pool);

/* Ends the thread and the waiting guests. */
void pool_close(Pool *pool);
