/* What is stored of workers and their versions. Times are milliseconds since 1970. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    char *id;
    char *tenant, *name;
    char *secret;    /* from which its URL's tokens are derived */
    int64_t version; /* the number of the one that serves */
    char *key;       /* with which it acts, or "" if the operator put that version in place */
    int64_t created_at, deployed_at;
} WorkerRow;

typedef struct {
    char *id;
    char *worker;
    int64_t number;
    int64_t previous; /* the number of the one that it replaced, or 0 */
    char *key;        /* that deployed it, or "" */
    char *options;    /* see worker/options.h */
    int64_t size_bytes, created_at;
} WorkerVersionRow;

WorkerRow *worker_row_copy(const WorkerRow *row);
void worker_row_free(WorkerRow *row);
WorkerVersionRow *worker_version_row_copy(const WorkerVersionRow *row);
void worker_version_row_free(WorkerVersionRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerRow, worker_row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerVersionRow, worker_version_row_free)

bool store_put_worker(Store *store, const WorkerRow *row, GError **error);

/* Stores all three, or none. BUNDLE is a text. */
bool store_put_worker_version(Store *store, const WorkerRow *row, const WorkerVersionRow *version,
                              GBytes *bundle, GError **error);

/* A worker's versions go with it, and a version's bundle with that. */
bool store_delete_worker(Store *store, const char *id, GError **error);
bool store_delete_worker_version(Store *store, const char *id, GError **error);

/* These return arrays that own their rows, oldest first. */
GPtrArray *store_workers(Store *store, GError **error);
GPtrArray *store_worker_versions(Store *store, const char *worker, GError **error);

GBytes *store_worker_bundle(Store *store, const char *version, GError **error);

/* The directory of the workers' logs. The caller frees it. */
char *worker_logs_directory(const char *state_dir);
