/*
 * What the files in this directory share.
 *
 * A worker's `changing` comes before the registry's lock, and that before the worker's. Neither of
 * those two is held while a sandbox is created or ended.
 */
#pragma once

#include "common/deadline.h"
#include "daemon/service/bundle/bundle.h"
#include "daemon/store/worker-rows.h"
#include "daemon/worker/options.h"
#include "daemon/worker/workers.h"

struct Workers {
    Sandboxes *sandboxes;
    Store *store;
    Tenants *tenants;
    char *log_directory;
    _Atomic bool is_closed;

    GMutex lock;
    GHashTable *by_id, *by_name; /* the second has the same workers, by "TENANT/NAME" */
};

/* A version, as one key has put it in place. */
typedef struct {
    WorkerVersionRow *version;
    char *key;
    char *log_guard; /* "VERSION-ID KEY" if it has a workspace, or else NULL */
    int64_t deployed_at;
    int64_t idle_timeout_ms, max_isolates;
    bool is_fresh, is_public;

    /* Under the worker's lock. The times are those of deadline_after(). */
    unsigned starting;
    int64_t started_at; /* when the last start was over */
    GError *refusal;    /* why it failed, or NULL */
    int64_t refused_at; /* when a start last failed */
    Deadline retry_at;
} Deployment;

struct Worker {
    WorkerFacts facts;
    Workers *owner;
    char *secret, *token_prefix;

    GMutex changing; /* held by a deploy, a rollback or a removal, from start to finish */
    bool is_removed; /* under that */

    GMutex lock;
    GCond changed;       /* an isolate has started, or has ended */
    GCond freed;         /* the same, or a call has ended. Calls wait for this */
    Deployment *current; /* NULL until the first deploy is stored, and after the removal */
    GPtrArray *versions; /* of WorkerVersionRow, oldest first */
    GPtrArray *isolates; /* of Isolate, oldest first, from its load until its sandbox has ended */
    GQueue calls;        /* the anonymous WorkerCalls under way */
    unsigned waiting;    /* for `freed` */
};

#define HOLD(object) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(object)->lock)

typedef struct {
    Worker *worker;
    Deployment *deployment;
    Sandbox *sandbox;
    Engine *engine;
    int64_t created_at;

    /* Under the worker's lock. */
    enum {
        ISOLATE_LOADING,
        ISOLATE_READY,
        ISOLATE_RETIRED, /* it finishes its calls, and takes no more */
        ISOLATE_ENDING,
        ISOLATE_ENDED,
    } state;
    unsigned calls;
    int64_t used_at;      /* when its last call ended */
    int64_t computing_at; /* when it was last seen to compute */
} Isolate;

static inline bool fail_private(GError **error)
{
    return fail(error, ERROR_DENIED, "the worker is private");
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Charge, charge_release)

/* workers.c */

/* Sets *CHARGE, even if it fails, to the memory that loading a bundle of that size takes from the
 * tenant's budget. */
bool workers_charge_bundle(Workers *workers, const char *tenant, int64_t bytes, Charge *charge,
                           GError **error);

/* Returns a reference to the worker of that name, which is made if there is none. Others see a new
 * one only once it has a deployment. */
Worker *workers_claim(Workers *workers, const char *tenant, const char *name, GError **error);

/* Needs `changing`. */
void workers_forget(Worker *worker);

/* deployment.c */

Deployment *deployment_new(const WorkerVersionRow *version, const char *key, int64_t deployed_at);
Deployment *deployment_ref(Deployment *deployment);
void deployment_unref(Deployment *deployment);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Deployment, deployment_unref)

/* A reference to the worker's, or ERROR_NOT_FOUND. The first needs the worker's lock. */
Deployment *worker_deployment_locked(const Worker *worker, GError **error);
Deployment *worker_deployment(Worker *worker, GError **error);

/* Fails with ERROR_UNAUTHORIZED once its key has been revoked. */
bool deployment_check_key(const Deployment *deployment, const Worker *worker, GError **error);

/* The row of that number, which the worker owns, or NULL. It needs either of the worker's locks. */
const WorkerVersionRow *worker_version(const Worker *worker, int64_t number);

/* Adds an error of hutch's own to the log. ISOLATE is an id, or NULL. */
void worker_report(const Worker *worker, const Deployment *deployment, const char *isolate,
                   const char *format, ...) G_GNUC_PRINTF(4, 5);

/* isolate.c */

/* Creates a sandbox, and loads BUNDLE. Returns a reference to the isolate, which is still LOADING:
 * pass it to isolate_admit() or to isolate_stop(). */
Isolate *isolate_start(Worker *worker, Deployment *deployment, Bundle *bundle, int cancel_fd,
                       GError **error);
Isolate *isolate_ref(Isolate *isolate);
void isolate_unref(Isolate *isolate);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Isolate, isolate_unref)

/* These two need the worker's lock. The first lets it take calls, if its deployment is the current
 * one. After the second it ends, once its calls and what they gave to waitUntil are done. */
void isolate_admit(Isolate *isolate);
void isolate_retire(Isolate *isolate);

/* End it, or all the worker's, whatever they are doing. */
void isolate_stop(Isolate *isolate);
void worker_stop_isolates(Worker *worker);

/* scaling.c */

/* Returns a reference to an isolate of the current deployment, with one more call counted. */
Isolate *scaling_acquire(Worker *worker, bool is_anonymous, int cancel_fd, GError **error);
void scaling_release(Isolate *isolate, bool has_died);

/* As isolate_start(). If the tenant or the host has no room, it ends idle isolates of the tenant's
 * workers to make some. */
Isolate *scaling_start(Worker *worker, Deployment *deployment, Bundle *bundle, int cancel_fd,
                       GError **error);

/* call.c: needs the worker's lock. */
void worker_cancel_anonymous_calls(Worker *worker);
