/*
 * Workspaces: folders that outlive sandboxes and keep every version. Any thread may call.
 *
 * This header has the registry and each workspace's settings. view.h reads a workspace's files,
 * revision.h changes them, and branches.h gives forks private branches. A tenant's path is never
 * used as a path on the host.
 */
#pragma once

#include "daemon/service/event/events.h"
#include "daemon/service/workspace/rights.h"
#include "daemon/store/workspace-rows.h"

typedef struct Workspaces Workspaces;
typedef struct Workspace Workspace;

#define WORKSPACE_DEFAULT_BYTES (INT64_C(4) << 30)
#define WORKSPACE_MAX_BYTES (INT64_C(256) << 30)

enum {
    WORKSPACE_DEFAULT_FILES = 200 * 1000,
    WORKSPACE_MAX_FILES = 1000 * 1000,
    WORKSPACE_MAX_GRANTS = 256,
    TENANT_MAX_WORKSPACES = 10 * 1000,
};

/* Returns how many more bytes a tenant may store. SANDBOX is the sandbox that made the changes, or
 * NULL. Sets *WHY to an error that names the limit, which the caller frees. */
typedef int64_t (*FreeSpaceFn)(const char *tenant, const char *sandbox, GError **why,
                               void *context);

/* The position in a workspace's history at which a snapshot was taken. */
typedef struct {
    char *branch;    /* the id of the sandbox's branch, or NULL */
    int64_t version; /* the branch's newest version, or -1 if it was not recorded */
    int64_t time_ms;
} SnapshotPoint;

/* A sandbox or a snapshot that uses a workspace. For a sandbox, only `at.branch` is set. */
typedef struct {
    char *id;
    bool is_snapshot;
    SnapshotPoint at;
} WorkspaceUser;

/* Returns an array that owns its WorkspaceUsers. */
typedef GPtrArray *(*ListUsers)(const Workspace *workspace, void *context, GError **error);

/* Removes what a crash has left behind. */
Workspaces *workspaces_open(Store *store, Events *events, const char *state_dir,
                            FreeSpaceFn free_space, ListUsers list_users, void *context,
                            GError **error);

/* Who reads or changes a workspace. It borrows its strings. */
typedef struct {
    const char *tenant; /* NULL or "" for the operator */
    Actor actor;
    const char *holder;            /* the key whose grants apply, if not the actor's */
    const char *sandbox, *command; /* either may be NULL */

    /* If several commands may have made the changes, an array of {command, key, task, step};
     * otherwise NULL. */
    json_object *candidates;
} Author;

/* Limits on the newest version. Folders and symlinks count as files. A member that is 0 is not
 * changed. */
typedef struct {
    int64_t bytes, files;
} WorkspaceLimits;

/* These two return a reference. */
Workspace *workspaces_create(Workspaces *workspaces, const Author *author, const char *tenant,
                             const char *name, WorkspaceLimits limits, GError **error);

/* REFERENCE is an id or a name. A name is looked up first among the workspaces of the caller's
 * tenant. Next come the operator's workspaces on which the caller's key has a grant or, if the
 * caller is the operator, those of all tenants. */
Workspace *workspaces_find(Workspaces *workspaces, const Author *caller, const char *reference,
                           GError **error);

/* Returns references to all workspaces that the caller could find, oldest first. */
GPtrArray *workspaces_list(Workspaces *workspaces, const Author *caller);

/* Whether a grant hides any path in those workspaces from the caller. */
bool workspaces_any_hidden_from(Workspaces *workspaces, const Author *caller);

/* Return the disk space of all versions of the tenant's workspaces, and the number of
 * workspaces. */
int64_t workspaces_stored_bytes(Workspaces *workspaces, const char *tenant);
unsigned workspaces_count(Workspaces *workspaces, const char *tenant);

Workspace *workspace_ref(Workspace *workspace);
void workspace_unref(Workspace *workspace);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_unref)

/* Pins the workspace for a sandbox or a snapshot that is being created. Until it is unpinned, the
 * workspace cannot be removed, and a branch can be made from the present version or any later one.
 * A pin holds a reference. */
bool workspace_pin(Workspace *workspace, GError **error);
void workspace_unpin(Workspace *workspace);

/* The id and the name never change, and the workspace owns them. */
const char *workspace_id(const Workspace *workspace);
const char *workspace_name(const Workspace *workspace);

WorkspaceRow *workspace_copy_row(Workspace *workspace);
int64_t workspace_stored_bytes(Workspace *workspace);

/* Changes with every new version and every change to the grants. */
uint64_t workspace_state(Workspace *workspace);

/* A key of the workspace's tenant may write wherever no grant says otherwise, and any other key may
 * do only what is granted. The operator may do everything. */
Rights *workspace_rights(Workspace *workspace, const Author *caller);

/* Emits an event that is about the workspace. Takes DETAILS, which may be NULL. */
void workspace_emit(Workspace *workspace, const Author *author, const char *type,
                    json_object *details);

/* The functions below are allowed only to the operator, and to keys of the workspace's tenant that
 * no grant restricts. */

bool workspace_check_admin(Workspace *workspace, const Author *caller, GError **error);
bool workspace_set_limits(Workspace *workspace, const Author *author, WorkspaceLimits limits,
                          GError **error);

/* Appends a rule, and removes any earlier rule for the same key and pattern. */
bool workspace_grant(Workspace *workspace, const Author *author, const char *key, Right right,
                     const char *pattern, GError **error);

/* Removes the key's rule for PATTERN or, if that is NULL, all its rules. */
bool workspace_revoke(Workspace *workspace, const Author *author, const char *key,
                      const char *pattern, GError **error);

/* A version stays if it is among the newest COUNT, or younger than AGE_MS. The newest always does.
 * A branch stays if a sandbox or a snapshot needs it, or if it has changed within AGE_MS. */
typedef struct {
    int64_t count, age_ms;
} Retention;

typedef struct {
    int64_t versions, branches, bytes;
} PruneResult;

json_object *prune_result_describe(const PruneResult *pruned);

bool workspace_prune(Workspace *workspace, const Author *author, Retention kept,
                     PruneResult *pruned, GError **error);

/* Fails while a sandbox or a snapshot uses the workspace, or has it pinned. */
bool workspace_remove(Workspace *workspace, const Author *author, GError **error);
