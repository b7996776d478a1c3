/* The runtime whose instances are V8 isolates, each in a jailed workerd of its own. Any thread may
 * call. */
#pragma once

#include "daemon/privsep/privileged.h"
#include "daemon/runtime/runtime.h"
#include "daemon/service/template/templates.h"

/* What may change at a reload. */
typedef struct {
    int64_t pool_size, max_isolates;
} IsolateSettings;

/* BOOT_ID is the host's, and must last. */
Runtime *isolate_runtime_new(Privileged *privileged, Templates *templates, const char *boot_id,
                             const IsolateSettings *settings, GError **error);
void isolate_runtime_reconfigure(Runtime *runtime, const IsolateSettings *settings);

typedef struct {
    int64_t max_isolates;
    int64_t ready, wanted; /* in the pool */
} IsolateStatus;

IsolateStatus isolate_runtime_status(Runtime *runtime);
