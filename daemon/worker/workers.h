/*
 * Workers: named programs with a `fetch` handler, which run in as many isolates as their requests
 * need. Any thread may call. call.h sends a worker a request.
 */
#pragma once

#include "daemon/sandbox/sandboxes.h"

typedef struct Workers Workers;
typedef struct Worker Worker;

/* Both return a reference, or fail with ERROR_NOT_FOUND. Neither reads the database. TENANT is ""
 * for the operator's own. No later worker gets the id of one that was removed. */
Worker *workers_find(Workers *workers, const char *tenant, const char *name, GError **error);
Worker *workers_get(Workers *workers, const char *id, GError **error);

Worker *worker_ref(Worker *worker);
void worker_unref(Worker *worker);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_unref)

/* What never changes. */
typedef struct {
    char *id, *tenant, *name;
} WorkerFacts;

const WorkerFacts *worker_facts(const Worker *worker);
