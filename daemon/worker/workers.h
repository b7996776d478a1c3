/*
 * Workers: named programs with a `fetch` handler, which run in as many isolates as their requests
 * need. Any thread may call.
 *
 * deploy.h makes and removes them, call.h sends one a request, and access.h says who may use one.
 */
#pragma once

#include "daemon/sandbox/sandboxes.h"
#include "daemon/worker/log.h"

typedef struct Workers Workers;
typedef struct Worker Worker;

/* Reads the stored workers. Add it after the other services. The isolates that the last hutchd left
 * are ended at the start, since their requests are gone. */
bool worker_service_add(Sandboxes *sandboxes, const char *state_dir, GError **error);
Workers *workers_of(const Sandboxes *sandboxes);

/* Ends every worker's isolates, and starts no more. Call it before sandboxes_close(). */
void workers_close(Workers *workers);

/* Both return a reference, or fail with ERROR_NOT_FOUND. Neither reads the database. TENANT is ""
 * for the operator's own. No later worker gets the id of one that was removed. */
Worker *workers_find(Workers *workers, const char *tenant, const char *name, GError **error);
Worker *workers_get(Workers *workers, const char *id, GError **error);

/* An array that holds a reference to each, oldest first. SCOPE is a tenant, or NULL for all. */
GPtrArray *workers_list(Workers *workers, const char *scope);

Worker *worker_ref(Worker *worker);
void worker_unref(Worker *worker);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_unref)

/* What never changes. */
typedef struct {
    char *id, *tenant, *name;
    int64_t created_at;
    WorkerLog *log;
} WorkerFacts;

const WorkerFacts *worker_facts(const Worker *worker);

/* The JSON text of the option `outbound` of the version that serves, or NULL. The caller frees it.
 */
char *worker_copy_outbound(Worker *worker);

/* A new object, as /v1 shows a worker but for its URL. It has no variable's value. */
json_object *worker_describe(Worker *worker);
