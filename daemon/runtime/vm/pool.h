/*
 * The warm pool: VMs that are restored and waiting, in buckets by template and size. A VM serves
 * one sandbox and is never reused. Any thread may call.
 *
 * The host's buckets serve everybody. Every other bucket is one tenant's, and tenants have fair
 * shares of the room for those. A bucket grows while it is in demand.
 */
#pragma once

#include "daemon/runtime/vm/template-snapshots.h"

typedef struct Pool Pool;

Pool *pool_new(TemplateSnapshots *snapshots, const RuntimeLimits *limits, GError **error);

/* Guests of a template, in its own size, to keep whether or not they are in demand. */
typedef struct {
    Template *template;
    unsigned size;
    const char *tenant; /* NULL for the host */
} PoolTarget;

/* TARGETS, an array of PoolTarget, replace the earlier ones. SIZE is that of a bucket whose
 * template names none, and the room for all is a multiple of it. */
void pool_set_targets(Pool *pool, unsigned size, const GArray *targets);

/* Gives up the template's buckets. */
void pool_retire(Pool *pool, const Template *template);

/* A guest from the bucket or, if that is empty, a new one. *ID is its identity. */
Instance *pool_claim(Pool *pool, const PoolKey *key, char **id, GError **error);

typedef struct {
    Template *template;
    Resources resources;
    char *tenant; /* NULL for the host */
    unsigned ready, size;
} PoolStatus;

/* An array of PoolStatus. */
GArray *pool_status(Pool *pool);

/* Ends the threads and the warm VMs. */
void pool_close(Pool *pool);
