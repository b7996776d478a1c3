/*
 * Workspaces in sandboxes. A sandbox has a copy of each on its own disk, and exchanges changes with
 * the host at the moments below. For a sandbox with no workspace, each function returns at once.
 *
 * A row keeps its sandbox's MOUNTS as text, or NULL. They name the key that made the sandbox, whose
 * grants hold for all that happens in it.
 */
#pragma once

#include "daemon/sandbox/sandboxes.h"
#include "daemon/sandbox/session.h"
#include "daemon/service/workspace/workspaces.h"

#define DEFAULT_MOUNT_PATH "/workspace"

enum {
    MAX_MOUNTS = 8
};

/* workspace-mounts.c: who may have which. */

Workspaces *sandboxes_workspaces(Sandboxes *sandboxes);

/* A key that a grant restricts may not use another key's sandbox or snapshot with that workspace,
 * for it could reach there what it may not. SCOPE and ACTOR are the caller's. */
bool mounts_check_caller(Sandboxes *sandboxes, const char *mounts, const char *scope,
                         const Actor *actor, GError **error);
bool sandbox_check_caller(Sandbox *sandbox, const char *scope, const Actor *actor, GError **error);

/* A new array of {name, path, read_only}. */
json_object *mounts_describe(const char *mounts);

/* workspace-jobs.c: when changes are exchanged. */

/* Before a command or a cell: brings in what others have saved. A failure becomes a notice. */
void mounts_catch_up(Session *session);

/* Notes who has started the command PID or, if that is 0, a cell. If the session ends before it
 * does, its changes are saved all the same. */
void mounts_note_start(Session *session, int64_t pid, const char *text);

/* The same before a request that changes files, such as "upload" to PATH. */
void mounts_note_write(Session *session, const char *verb, const char *path);

/* Each of these three saves what was changed, and comes before the reply. Changes that are refused
 * become a notice, and stay in the sandbox, which is then kept. They fail only if the sandbox has
 * ended or gone back meanwhile, and then nothing may be acknowledged. */

/* UNSAVED is the guest's word on whether there is anything. */
bool mounts_save_command(Session *session, int64_t pid, bool unsaved, GError **error);

/* DONE is the cell's last event, and gets the notices. */
bool mounts_save_cell(Session *session, json_object *done, GError **error);

/* This one also fails if the write was forbidden, or met a conflict. */
bool mounts_save_write(Session *session, GError **error);

/* Moves to OBJECT's `notices` the conflicts, refusals and failures that nobody has been told of. */
void mounts_add_notices(Session *session, json_object *object);

/* Saves now. Returns {versions, notices}, the first by each workspace's name. */
json_object *mounts_save(Session *session, GError **error);

/* The rest is for the life cycle in this directory. */

typedef struct Mounts Mounts;

Workspaces *sandboxes_open_workspaces(Sandboxes *sandboxes, GError **error);
bool sandboxes_check_no_workspaces(Sandboxes *sandboxes, const char *tenant, GError **error);

/* Gives a new ROW the mounts of SPEC or, if it starts from a snapshot that has some, those. */
bool mounts_plan(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row, GError **error);

/* Whether the sandbox of ROW has each of those workspaces, at the same path. */
bool mounts_check_included(const char *mounts, const SandboxRow *row, GError **error);

/* Whether the sandbox of ROW may go back to a snapshot with those mounts. */
bool mounts_check_rollback(Sandboxes *sandboxes, const SandboxRow *row, const char *mounts,
                           GError **error);

/* NULL for a row that has none, or has ended. */
Mounts *mounts_new(Sandboxes *sandboxes, const SandboxRow *row);
void mounts_free(Mounts *mounts);

/* Fills a new sandbox's copies, and ends it if that fails. Takes the turn. */
bool mounts_attach(Sandbox *sandbox, GError **error);

void mounts_enter(Session *session);
void mounts_leave(Session *session);

typedef enum {
    BEFORE_PAUSE,
    BEFORE_SNAPSHOT,
    BEFORE_ROLLBACK,
    BEFORE_END,
} Occasion;

/* Whether the sandbox has a copy whose changes are saved. Takes no lock. */
bool mounts_are_writable(const Sandbox *sandbox);

/* Holds back all other saves, and so every reply that depends on one. The holder of the turn keeps
 * it from its last save until the guest's link is gone. NULL if there is no workspace. */
typedef Mounts MountsLock;
MountsLock *mounts_lock(Sandbox *sandbox);
void mounts_unlock(MountsLock *lock);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MountsLock, mounts_unlock)

/* Needs that lock. It waits a few seconds for a guest that is silent, and four times the guest's
 * time-out for one that is slow. Before a pause or a snapshot, it leaves the commands frozen. */
bool mounts_save_before(Sandbox *sandbox, Occasion occasion, GError **error);

/* Whether that is under way and has time left. Takes no lock. */
bool mounts_are_saving(const Sandbox *sandbox);

/* A duty of the supervisor's: with each new link, looks for what has happened without one. */
bool mounts_have_new_link(const Sandbox *sandbox);
void mounts_rejoin(Sandbox *sandbox);
