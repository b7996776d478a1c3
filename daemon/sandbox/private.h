/*
 * What the files in this directory share.
 *
 * A sandbox has two locks. Its mutex guards its members, and is never held across I/O. Its
 * operation lock is held for as long as a change takes, such as a whole pause. Only the holder of
 * the operation lock writes the row and the instance, so it may read them without the mutex.
 *
 * Every change has the same order, so that a crash leaves the old state or the new: make the new
 * files or instance, commit the row, and only then give up the old ones.
 */
#pragma once

#include "daemon/runtime/instance.h"
#include "daemon/sandbox/enforcement.h"
#include "daemon/sandbox/hooks.h"
#include "daemon/sandbox/sandboxes.h"

/* A tenant's sandboxes and running totals, so that no request need look at more than it must. */
typedef struct {
    GTree *by_id; /* under the registry's mutex */
    _Atomic int64_t paused;

    /* In bytes: see storage.c. */
    _Atomic int64_t ever_saved, overcounted;
    _Atomic bool is_measured;
    HostUse use;
} TenantState;

struct Sandboxes {
    SandboxesOptions options;
    Store *store;
    Runtime *runtime; /* the first */
    ServiceList services;
    Admission *admission;
    Pressure pressure;
    GThreadPool *_Atomic workers; /* the supervisor's */
    GAsyncQueue *unstored_ends;   /* of SandboxRow, until the disk has room for them */

    GMutex lock; /* never taken while a sandbox's is held */
    GCond changed;
    GTree *by_id;              /* the live sandboxes, with a reference to each */
    GHashTable *by_name;       /* the same, by TENANT/NAME; NULL while one is being created */
    GHashTable *running;       /* the set of those that are not paused */
    GHashTable *tenant_states; /* one that is made stays */
    unsigned guards;           /* the ShutdownGuards that are held */
    _Atomic bool closing;
};

struct Sandbox {
    SandboxFacts facts;
    Runtime *runtime;
    ServiceList services;
    char *token;
    int64_t created_at;
    bool serves_worker; /* which lists it */

    GMutex lock;
    GCond changed;
    SandboxRow *row;
    Instance *instance;        /* NULL unless it is running */
    LinkSession *link_session; /* keeps requests to the guest alive from one link to the next */
    bool is_busy;              /* somebody holds the operation lock */
    bool supervisor_waits;     /* for that lock, which nobody else may take before it */
    unsigned removers;

    /* Counts the times that its processes were replaced, by a rollback or a cold boot. */
    unsigned generation;

    int64_t stored_bytes; /* while paused, as last measured; or 0 */

    unsigned sessions;
    int64_t last_used_at;
    _Atomic int64_t pause_retry_at;
    _Atomic int64_t check_at; /* the supervisor passes over it until then */
    Enforcement enforcement;
};

#define REASON_REMOVED "removed"
#define REASON_TIMEOUT "timeout"
#define REASON_CPU_TIME "cpu-time"
#define REASON_CRASHED "crashed"
#define REASON_SHUTDOWN "shutdown"
#define REASON_GUEST_FAULT "guest-fault"
#define REASON_START_FAILED "start-failed"
#define REASON_HOST_REBOOT "host-reboot"

/* For a pause. */
#define REASON_DRAIN "drain"
#define REASON_IDLE "idle"
#define REASON_RESUME_FAILED "resume-failed"
#define REASON_UNSAVED "unsaved"

/* registry.c */

/* Makes a live sandbox of a stored row. Takes ROW and INSTANCE, and returns a reference. */
Sandbox *sandboxes_add(Sandboxes *sandboxes, SandboxRow *row, Instance *instance);
void sandboxes_drop(Sandboxes *sandboxes, Sandbox *sandbox);

/* For the holder of the operation lock, after it has paused or resumed the sandbox. */
void sandboxes_update_state(Sandboxes *sandboxes, Sandbox *sandbox);

/* An array that holds a reference to each. */
GPtrArray *sandboxes_running(Sandboxes *sandboxes);

TenantState *sandboxes_tenant_state(Sandboxes *sandboxes, const char *tenant);

/* Returns the live sandbox of that name, or else NULL with the name held until it is released. */
Sandbox *sandboxes_hold_name(Sandboxes *sandboxes, const char *tenant, const char *name);
void sandboxes_release_name(Sandboxes *sandboxes, const char *tenant, const char *name);

int compare_ids(const void *a, const void *b, void *unused);

/* sandboxes.c */

/* The one of that name or, for NULL, the first. */
Runtime *sandboxes_runtime(const Sandboxes *sandboxes, const char *name);

/* Keeps the daemon from stopping. Once it is stopping, this waits for the process to exit. */
typedef Sandboxes ShutdownGuard;
ShutdownGuard *shutdown_guard_take(Sandboxes *sandboxes);
void shutdown_guard_release(ShutdownGuard *guard);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShutdownGuard, shutdown_guard_release)

/* create.c: the steps that a fork shares with any new sandbox. */

/* A fork keeps of its parent's what the actor does not give. */
void row_set_creator(SandboxRow *row, const Actor *actor);
void row_set_created(SandboxRow *row, Instance *instance);
Reservation *sandboxes_admit(Sandboxes *sandboxes, const SandboxRow *row, int64_t count,
                             GError **error);

/* As sandboxes_add(), with the event. PARENT is a fork's, or NULL. */
Sandbox *sandboxes_add_new(Sandboxes *sandboxes, SandboxRow *row, Instance *instance,
                           const Actor *actor, const char *parent, int64_t asked_at);

/* sandbox.c */

enum {
    /* For a guest that has run before, and whose deadlines wait meanwhile. */
    RECONNECT_TIMEOUT_MS = 10 * 1000
};

Sandbox *sandbox_new(Sandboxes *owner, SandboxRow *row);

/* These two, and sandbox_guest(), need either lock. */
bool sandbox_fail_ended(const Sandbox *sandbox, GError **error);
int64_t sandbox_cpu_used(const Sandbox *sandbox);

/* The rest need the operation lock. */

/* Makes a change visible. It takes *ROW, and swaps *INSTANCE with the sandbox's. Either pointer may
 * be NULL. */
void sandbox_install(Sandbox *sandbox, SandboxRow **row, Instance **instance);

/* The same, after storing *ROW. */
bool sandbox_commit(Sandbox *sandbox, SandboxRow **row, Instance **instance, GError **error);

/* A copy of the row for the next state: with the CPU time so far, and no instance or snapshot. */
SandboxRow *sandbox_next_row(const Sandbox *sandbox, const char *state);

/* Notes in a row that it runs on INSTANCE from now on. */
void row_set_running(SandboxRow *row, Instance *instance);

/* Takes GUEST, which may be NULL, and returns the one before. Needs the mutex too. */
Guest *sandbox_swap_guest(Sandbox *sandbox, Guest *guest);

/* Replaces the link by a new one. */
bool sandbox_reconnect(Sandbox *sandbox, int64_t timeout_ms, GError **error);

/* end.c */

/* Whether it is paused in place of an end, so that nobody is going to resume it. */
bool row_is_kept(const SandboxRow *row);

/* If it holds work that cannot be saved, it is paused instead. Should that fail too, it runs on,
 * and pause_retry_at says when to try again. */
void sandbox_end(Sandbox *sandbox, const char *reason, const char *detail);

/* Resumes a paused sandbox that may hold unsaved work, so that the services can ask for it. */
bool sandbox_resume_if_unsaved(Sandbox *sandbox, const Actor *actor, GError **error);

/* pause.c */

enum {
    PAUSE_RETRY_MS = 10 * 1000
};

typedef struct {
    const Actor *actor;
    const char *reason, *detail; /* NULL if the actor asked for it */
    bool cold;
    bool may_use_reserve; /* of the disk, whatever its tenant's share is */
    const Save *save;     /* one that the caller has begun, or NULL */
} Pause;

bool sandbox_pause_locked(Sandbox *sandbox, const Pause *pause, GError **error);

/* The row of a snapshot of it as it is now, with no id and no name. */
SnapshotRow *sandbox_describe_snapshot(Sandbox *sandbox);

/* Saves the sandbox, running or paused, as the snapshot ID, and describes that. The sandbox goes on
 * as it was. */
SnapshotRow *sandbox_copy_state(Sandbox *sandbox, const char *id, GError **error);

/* restore.c */

bool sandbox_resume_locked(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                           GError **error);

/* Starts a guest with the identity ID from a snapshot that stays as it is. If COLD, it boots from
 * the disk, on the image of TEMPLATE, if any, should the snapshot's own be gone. */
Instance *sandboxes_start_from(Sandboxes *sandboxes, const char *snapshot, bool cold,
                               const Template *template, const SandboxRow *row, GError **error);

/* storage.c */

/* For each new snapshot of a tenant's, a paused sandbox's too, once its row can be seen. */
void sandboxes_note_saved(Sandboxes *sandboxes, const char *tenant, const char *snapshot);

/* recovery.c, supervisor.c and housekeeping.c */

/* Returns the set of the ids of all instances and snapshots that rows own. */
GHashTable *sandboxes_recover(Sandboxes *sandboxes, GError **error);
void sandboxes_supervise(Sandboxes *sandboxes);

/* Begins what is due, without waiting for the supervisor's next tick. It does not block. */
void sandbox_supervise_now(Sandbox *sandbox);
void sandboxes_start_housekeeping(Sandboxes *sandboxes);
