/*
 * What the files in this directory share.
 *
 * A sandbox's lock guards its members, and is never held across I/O. To change a sandbox, a thread
 * takes its turn, which may last as long as the change does. Only the turn's holder writes the row
 * and the instance, so it may read them without the lock.
 *
 * Every change has the same order, so that a crash leaves the old state or the new: make the new
 * files or machine, commit the row, and only then give up the old ones.
 */
#pragma once

#include "daemon/sandbox/enforcement.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/sandbox/watchers.h"
#include "daemon/service/network/sandbox-egress.h"

/* A tenant's sandboxes and running totals, so that no request need look at more than it must. */
typedef struct {
    GTree *by_id; /* under the register's lock */
    _Atomic int64_t paused;

    /* In bytes: see storage.c. */
    _Atomic int64_t ever_saved, overcounted;
    _Atomic bool is_measured;
    HostUse use;
} Holdings;

struct Sandboxes {
    SandboxesOptions options;
    Store *store;
    Hypervisor *hypervisor;
    Templates *templates;
    Tenants *tenants;
    Events *events;
    struct Workspaces *workspaces;
    Admission *admission;
    Pressure pressure;
    Seeds *seeds;
    Pool *pool;
    GMutex restocking;
    GStrv pool_templates; /* guarded by that, as is options.pool_size */
    GThreadPool *duties, *samplers;
    GAsyncQueue *unstored_ends; /* of SandboxRow, until the disk has room for them */

    GMutex lock; /* never taken while a sandbox's is held */
    GCond changed;
    GTree *by_id;         /* the live sandboxes, with a reference to each */
    GHashTable *by_name;  /* the same, by TENANT/NAME; NULL while one is being created */
    GHashTable *running;  /* the set of those that are not paused */
    GHashTable *holdings; /* by tenant; one that is made stays */
    unsigned changes;     /* under way */
    bool closing;
};

struct Sandbox {
    Sandboxes *owner;
    char *id, *tenant, *token;
    int64_t created_at;
    Template *template; /* NULL if it was ended when it was loaded, or this host lacks it */
    Actor creator;
    struct Mounts *mounts;      /* NULL without a workspace */
    _Atomic int64_t sent_bytes; /* since the meter last read it */

    GMutex lock;
    GCond changed;
    SandboxRow *row;
    Instance instance;
    LinkSession *link_session; /* keeps requests to the guest alive from one link to the next */
    bool turn_taken;
    bool supervisor_waits; /* for the turn, which nobody else may take until it has had it */
    unsigned removers;

    /* Counts the times that its processes were replaced, by a rollback or a cold boot. */
    unsigned generation;

    int64_t stored_bytes; /* while paused, as last measured; or 0 */

    unsigned visitors;
    int64_t last_visit;
    _Atomic int64_t pause_retry_at;
    Enforcement enforcement;

    GArray *samples;
    Deadline next_sample, watched_until;
    bool sampling;
    Watchers *watchers;    /* which have their own lock */
    SandboxEgress *uplink; /* so has this. NULL if the sandbox was ended when it was loaded */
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
#define REASON_RESUME_FAILED "resume-failed"
#define REASON_UNSAVED "unsaved"

static inline int64_t now_ms(void)
{
    return g_get_real_time() / 1000;
}

/* sandboxes.c */

/* Makes a live sandbox of a stored row. Takes ROW and INSTANCE, and returns a reference. */
Sandbox *sandboxes_add(Sandboxes *sandboxes, SandboxRow *row, Instance *instance);
void sandboxes_drop(Sandboxes *sandboxes, Sandbox *sandbox);

/* For the holder of the turn, after it has paused or resumed. */
void sandboxes_refile(Sandboxes *sandboxes, Sandbox *sandbox);

/* These return arrays that hold a reference to each. */
GPtrArray *sandboxes_live(Sandboxes *sandboxes, const char *scope);
GPtrArray *sandboxes_running(Sandboxes *sandboxes);

Holdings *sandboxes_holdings(Sandboxes *sandboxes, const char *tenant);

/* Returns the live sandbox of that name, or else NULL with the name held until it is released. */
Sandbox *sandboxes_hold_name(Sandboxes *sandboxes, const char *tenant, const char *name);
void sandboxes_release_name(Sandboxes *sandboxes, const char *tenant, const char *name);

/* How long a guest may take to start. */
static inline int64_t sandboxes_start_timeout(const Sandboxes *sandboxes)
{
    return MAX(START_TIMEOUT_MS, sandboxes->options.guest_timeout_ms);
}

/* Keeps the daemon from stopping. Once it is stopping, this waits for the process to exit. */
typedef Sandboxes Change;
Change *change_begin(Sandboxes *sandboxes);
void change_end(Change *change);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Change, change_end)

/* create.c: the steps that a fork shares with any new sandbox. */

/* A fork keeps of its parent's what the actor does not give. */
void row_set_creator(SandboxRow *row, const Actor *actor);
void row_set_created(SandboxRow *row, const Sandboxes *sandboxes, const Instance *instance);
Reservation *sandboxes_admit(Sandboxes *sandboxes, const SandboxRow *row, int64_t count,
                             GError **error);

/* As sandboxes_add(), with the event. PARENT is a fork's, or NULL. */
Sandbox *sandboxes_add_new(Sandboxes *sandboxes, SandboxRow *row, Instance *instance,
                           const Actor *actor, const char *parent, int64_t asked_at);

/* sandbox.c */

Sandbox *sandbox_new(Sandboxes *owner, SandboxRow *row);

/* Waits for the turn. Fails if the sandbox has ended. */
typedef Sandbox Turn;
Turn *turn_take(Sandbox *sandbox, GError **error);
void turn_end(Turn *turn);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_end)

/* These two need the lock or the turn. */
bool sandbox_fail_ended(const Sandbox *sandbox, GError **error);
int64_t sandbox_cpu_used(const Sandbox *sandbox);

/* The rest need the turn. */

/* Stores ROW and takes it. Unless INSTANCE is NULL, it is swapped with the sandbox's. */
bool sandbox_commit(Sandbox *sandbox, SandboxRow **row, Instance *instance, GError **error);

/* A copy of the row for the next state: with the CPU time so far, and no machine or snapshot. */
SandboxRow *sandbox_next_row(const Sandbox *sandbox, const char *state);

/* Notes in a row that it runs on MACHINE from now on. */
void row_set_running(SandboxRow *row, const Sandboxes *owner, Machine *machine);

/* Replaces the link by a new one. */
bool sandbox_reconnect(Sandbox *sandbox, int64_t timeout_ms, GError **error);

/* Makes a change visible, and takes *ROW. INSTANCE is swapped as above. Either may be NULL. */
void sandbox_install(Sandbox *sandbox, SandboxRow **row, Instance *instance);

/* end.c */

/* Whether it is paused in place of an end, so that nobody is going to resume it. */
bool row_is_kept(const SandboxRow *row);

/* If its workspaces lack changes that cannot be saved, it is paused instead. Should that fail too,
 * it runs on, and pause_retry_at says when to try again. */
void sandbox_end(Sandbox *sandbox, const char *reason, const char *detail);

/* Ends a sandbox that its creator will never get, whatever it holds. */
void sandbox_abort(Sandbox *sandbox, const char *detail);

/* Resumes a paused sandbox that may hold unsaved changes, so that they can be asked for. */
bool sandbox_resume_if_unsaved(Sandbox *sandbox, const Actor *actor, GError **error);

/* Fails with ERROR_QUOTA while too many of the tenant's sandboxes were kept in place of ending. */
bool sandboxes_check_kept(Sandboxes *sandboxes, const char *tenant, GError **error);

/* pause.c */

enum {
    PAUSE_RETRY_MS = 10 * 1000
};

typedef struct {
    const Actor *actor;
    const char *reason, *detail; /* NULL if the actor asked for it */
    bool cold;
    const GError *unsaved; /* of a save that has just failed, and is not to be tried again */
} Pause;

bool sandbox_pause_in_turn(Sandbox *sandbox, const Pause *pause, GError **error);

/* Saves the sandbox, running or paused, as a frozen snapshot. It goes on as it was. *MOUNTS is
 * for the copy, and the caller's: see mounts_mark(). */
bool sandbox_copy_state(Sandbox *sandbox, const char *snapshot, char **mounts, GError **error);

/* restore.c */

bool sandbox_resume_in_turn(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                            GError **error);

/* Starts a guest with the identity ID from a snapshot that stays as it is. If COLD, it boots from
 * the disk, on the image of TEMPLATE, if any, should the snapshot's own be gone. */
bool sandboxes_start_from(Sandboxes *sandboxes, const char *snapshot, bool cold,
                          const Template *template, const char *id, Instance *instance,
                          GError **error);

/* storage.c */

/* Fails with ERROR_QUOTA once the tenant stores as much as it may. */
bool sandboxes_check_storage(Sandboxes *sandboxes, const char *tenant, GError **error);

/* For each new snapshot of a tenant's, a paused sandbox's too, once its row can be seen. */
void sandboxes_note_saved(Sandboxes *sandboxes, const char *tenant, const char *snapshot);

/* templates.c */

/* NAMES stand between commas. */
void sandboxes_stock_pool(Sandboxes *sandboxes, int64_t size, const char *names);

/* From now on the pool follows the tags. Not before every live sandbox holds its template. */
void sandboxes_follow_templates(Sandboxes *sandboxes);
void sandboxes_collect_templates(Sandboxes *sandboxes);

/* These run the template's start command where no snapshot has it running, and wait until it is
 * ready. Neither may have the turn. The first is for a new sandbox, and ends it if it fails. */
bool sandbox_start_if_due(Sandbox *sandbox, const SandboxSpec *spec, GError **error);
void sandbox_start_after_boot(Sandbox *sandbox);

/* metering.c */

int64_t row_alive_ms(const SandboxRow *row, int64_t now);

/* Book a reading of it, without the lock. The first returns the bytes that it stores. */
int64_t sandbox_meter(Sandbox *sandbox);
void sandbox_meter_end(Sandbox *sandbox, const SandboxRow *ended);

/* Books and stores a reading of everything in SCOPE, and marks who is over budget. */
bool sandboxes_meter(Sandboxes *sandboxes, const char *scope, GError **error);
bool sandboxes_start_metering(Sandboxes *sandboxes, GError **error);

/* network.c: serves the sandbox's guest, if it has one, and cuts off any before it. */

void sandbox_wire_network(Sandbox *sandbox);

/* samples.c */

GThreadPool *samplers_new(void);

/* Hands the sandbox to a sampler, if it is due. */
void samplers_look_at(GThreadPool *samplers, Sandbox *sandbox);

/* recovery.c, supervisor.c and housekeeping.c */

bool sandboxes_recover(Sandboxes *sandboxes, GError **error);
void sandboxes_supervise(Sandboxes *sandboxes);
void sandboxes_start_housekeeping(Sandboxes *sandboxes);
