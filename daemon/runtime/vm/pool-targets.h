/* Tells the pool what to keep warm, from the settings and the templates' own pool sizes. Any thread
 * may call. */
#pragma once

#include "daemon/runtime/vm/pool.h"

typedef struct PoolTargets PoolTargets;

/* Unless the host HAS_MACHINES, the pool stays empty. */
PoolTargets *pool_targets_new(Pool *pool, Templates *templates, bool has_machines);

/* NAMES stand between commas. They take effect at the next update. */
void pool_targets_configure(PoolTargets *targets, int64_t size, const char *names);

/* If WARNS, it logs each name that is no template's. Such a template may still be built later. */
void pool_targets_update(PoolTargets *targets, bool warns);

/* The templates that the settings name, as an array of PoolTarget. */
GArray *pool_targets_of_host(PoolTargets *targets);
