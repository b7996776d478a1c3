/* What is stored of a sandbox. Times are milliseconds since 1970; 0 and NULL mean "none". */
#pragma once

#include "daemon/store/store.h"

#define STATE_RUNNING "running"
#define STATE_PAUSED "paused"
#define STATE_ENDED "ended"

typedef struct {
    char *id;
    char *tenant;            /* "" for the operator's own */
    char *name;              /* unique among the tenant's live sandboxes */
    char *token;             /* the access token of the key that created it */
    char *key, *task, *step; /* the Actor who created it */
    char *state;
    char *reason, *detail; /* why it ended, or was paused without being asked to */

    char *template;
    char *template_version;    /* NULL for a built-in template */
    char *runtime;             /* its template's; NULL for a machine */
    char *worker, *controller; /* see service/spec.h */
    char *origin;              /* the snapshot that it was created from */
    char *user;
    char *env, *metadata; /* JSON objects of strings */
    char *secrets;        /* see service/secret/grants.h */
    char *network;        /* its policy, as JSON */
    char *outbound;       /* the workers that answer for hosts, as JSON */
    char *mounts;         /* its workspaces: see service/mount/mounts.h */
    char *datasets;       /* see dataset-mounts.h */
    int64_t cpus, memory_mb, disk_mb;

    int64_t created_at, expires_at, ended_at;
    int64_t timeout_ms; /* the lifetime that a resume grants again */
    int64_t cpu_time_ms;
    int64_t cpu_used_ms;             /* by its earlier machines */
    int64_t alive_ms, running_since; /* time alive on earlier machines, and when this one started */
    int64_t pause_on_timeout, idle_pause_ms, wake;
    int64_t pauses_cold; /* an automatic pause keeps only the disk */

    /* While running: its machine, the CPU time that the machine's start took, and the host's boot
     * id. */
    char *machine;
    int64_t machine_cpu_ms;
    char *boot_id;

    /* While paused: the snapshot that holds it, and whether its memory was discarded. */
    char *saved;
    int64_t paused_at, resumes_cold;
    int64_t drained_ms; /* if a drain paused it: what was left of its lifetime */
    char *unsaved;      /* why changes are unsaved: "" if none are, NULL if unknown */
} SandboxRow;

SandboxRow *sandbox_row_copy(const SandboxRow *row);
void sandbox_row_free(SandboxRow *row);
bool sandbox_row_is(const SandboxRow *row, const char *state);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SandboxRow, sandbox_row_free)

/* Stores all the rows, or none. */
bool store_put_sandboxes(Store *store, SandboxRow *const *rows, size_t count, GError **error);

/* These return arrays that own their rows. A SCOPE is a tenant, or NULL for all. */
GPtrArray *store_live_sandboxes(Store *store, GError **error);
GPtrArray *store_ended_sandboxes(Store *store, const char *scope,
                                 GError **error); /* the last 1,000, but for workers' isolates */
GPtrArray *store_sandboxes_ended_since(Store *store, int64_t time, GError **error);
GPtrArray *store_last_ended_sandbox_named(Store *store, const char *tenant, const char *name,
                                          GError **error);
GPtrArray *store_ended_sandboxes_with_prefix(Store *store, const char *scope, const char *prefix,
                                             GError **error);

/* Keeps only each tenant's last 10,000, and as many of its workers' isolates. */
bool store_trim_ended_sandboxes(Store *store, GError **error);
bool store_delete_sandboxes_ended_before(Store *store, int64_t time, GError **error);
