/*
 * Processes of workerd that are started and waiting. Each serves one sandbox, of any tenant, and is
 * never reused. Any thread may call.
 *
 * V8 learns the size of its heap as it starts, so there is a bucket for each size that is in
 * demand. That of the template's own size is kept even if it is not.
 */
#pragma once

#include "daemon/runtime/isolate/workerd.h"
#include "daemon/service/template/templates.h"

typedef struct IsolatePool IsolatePool;

/* The host may lack the template, or replace it at any time. */
IsolatePool *isolate_pool_new(Workerds *workerds, Templates *templates);

/* Starts filling it. */
void isolate_pool_open(IsolatePool *pool, RuntimeLimits limits);

/* How many to keep without any demand. */
void isolate_pool_set_size(IsolatePool *pool, unsigned size);

/* One from the bucket or, if that is empty, a new one. */
Instance *isolate_pool_claim(IsolatePool *pool, const PoolKey *key, GError **error);

void isolate_pool_count(IsolatePool *pool, int64_t *ready, int64_t *wanted);

/* Ends the threads and the waiting processes. */
void isolate_pool_close(IsolatePool *pool);
