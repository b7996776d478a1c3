/* What the files in this directory share. */
#pragma once

#include "daemon/guest/workspace.h"
#include "daemon/service/mount/list.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/service/workspace/merge.h"

enum {
    PING_TIMEOUT_MS = 5000
};

extern const Service mount_service;

/* The service's context. */
typedef struct {
    Sandboxes *sandboxes;
    Store *store;
    Workspaces *workspaces;
    int64_t longest_save_ms;
} MountService;

typedef struct {
    Workspace *workspace;
    char *path;
    bool read_only;

    /* The link over which the copy last became the newest version, and the workspace's state then.
     * While both are the same, there is nothing to bring in, and no need to ask the guest. */
    Guest *guest;
    uint64_t state;
    int64_t version;

    GError *unsaved, *stale; /* why the last try in each direction failed */
} Mount;

/* A command, a cell or a request for files, whose changes have yet to be saved. */
typedef struct {
    int64_t id;        /* a command's pid, or else a negative number */
    const char *cause; /* of the version that its end makes */
    Actor actor;
    char *text;
    const Guest *watched_over; /* only to be compared */
} Job;

/* The service's state for a sandbox that has workspaces. */
typedef struct {
    const MountService *service;
    Sandbox *sandbox;
    char *key, *user;
    Mount each[MAX_MOUNTS];
    size_t count;

    GMutex exchanging; /* taken before `lock` */
    _Atomic Deadline limit;
    _Atomic bool saving; /* with the operation lock, until the limit at most */

    /* Saves are numbered as they begin. One covers all that its guest had written by then. */
    _Atomic uint64_t saves_begun;
    uint64_t last_full_save;      /* these two are guarded by `exchanging` */
    const Guest *last_full_guest; /* only to be compared */

    GMutex lock;         /* guards what changes in a Mount, and the rest; never held across I/O */
    GQueue jobs;         /* the latest first */
    GQueue unsaved_jobs; /* ended, with changes that were refused */
    int64_t last_request;
    unsigned exit_watchers;
    json_object *notices;
    Guest *known_guest; /* the newest link that has been looked at */
} Mounts;

/* Its state for a session in such a sandbox. */
typedef struct {
    Mounts *mounts;
    Session *session;
    int64_t job;   /* what the session has started, and has yet to save; or 0 */
    char *written; /* the path, if that is a request for files */
} SessionJob;

/* NULL if it has no workspace. */
static inline Mounts *mounts_of(const Sandbox *sandbox)
{
    return sandbox_state(sandbox, &mount_service);
}

void job_free(Job *job);

/* One round of exchanges. It borrows all that it points to. */
typedef struct {
    Mounts *mounts;
    Guest *guest;
    const Actor *actor;
    const char *command;
    json_object *candidates; /* if several jobs may have made the changes: see Author */
    const char *cause;       /* for the version's record. Without one, nothing is saved. */
    bool mappings, remember;
    bool is_last; /* nothing is brought in */
} SyncRequest;

/* Goes through all the mounts, and fails with the first one's error. Needs `exchanging`. */
bool mounts_exchange(const SyncRequest *request, GError **error);

/* The same, in the name of the job ID or, for 0, of whichever jobs there are. */
bool mounts_exchange_for(SyncRequest request, int64_t id, GError **error);

/* Brings in what the copy lacks. Over a new link, it first saves. */
bool mounts_update(Mounts *mounts, Guest *guest, GError **error);

/* Watches the guest's commands for their ends, also those that only it knows of. */
void mounts_watch_commands(Mounts *mounts, Guest *guest);

/* Whether a copy lacks something, or has not been heard of over GUEST, which *IS_NEW then says. */
bool mounts_are_behind(Mounts *mounts, const Guest *guest, bool *is_new);

/* Takes what has not been told, and adds the failures that last. NULL if there is nothing. */
json_object *mounts_take_notices(Mounts *mounts);

/* The hooks that are not in service.c. */

void *mounts_session_begin(void *mounts, Session *session);
void mounts_session_end(void *session_job);

bool mounts_prepare(void *service, const SandboxSpec *spec, const SnapshotRow *origin,
                    SandboxRow *row, GError **error);
bool mounts_check_reuse(void *service, const SandboxSpec *spec, Sandbox *sandbox, GError **error);
bool mounts_check_rollback(void *service, const SandboxRow *row, const SnapshotRow *snapshot,
                           GError **error);

bool mounts_claim(void *service, const SandboxRow *row, void **claim, GError **error);
bool mounts_assign(void *claim, const SandboxSpec *spec, const SnapshotRow *parent, SandboxRow *row,
                   GError **error);
void mounts_release(void *argument, bool was_stored);
void mounts_describe_snapshot(void *state, SnapshotRow *snapshot);
bool mounts_roll_back(void *state, const Actor *actor, const SnapshotRow *snapshot, GError **error);

/* A ListUsers, whose context is the MountService. */
GPtrArray *mounts_list_users(const Workspace *workspace, void *context, GError **error);
