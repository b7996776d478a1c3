/* What forks, snapshots and rollbacks do to a sandbox's workspaces. */
#include "daemon/service/mount/private.h"
#include "daemon/service/workspace/branches.h"

/* Keeps workspaces and their versions in place while sandboxes or a snapshot are being made. */
typedef struct {
    Workspaces *workspaces;
    GPtrArray *pinned;   /* of Workspace */
    GPtrArray *branches; /* those among them that are new */
} Claim;

void mounts_release(void *argument, bool was_stored)
{
    g_autofree Claim *claim = argument;

    for (guint i = 0; !was_stored && i < claim->branches->len; i++)
        workspace_discard_branch(claim->branches->pdata[i]);
    g_ptr_array_unref(claim->branches);
    g_ptr_array_unref(claim->pinned);
}

bool mounts_claim(void *service, const SandboxRow *row, void **result, GError **error)
{
    auto_json json_object *list = mounts_parse(row->mounts);

    if (!list)
        return true;

    Claim *claim = g_new(Claim, 1);
    *claim =
        (Claim){((MountService *)service)->workspaces,
                g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unpin), g_ptr_array_new()};
    for (size_t i = 0; mount_at(list, i); i++) {
        g_autoptr(Workspace) workspace = mount_open(claim->workspaces, mount_at(list, i), error);

        if (!workspace || !workspace_pin(workspace, error)) {
            mounts_release(claim, false);
            return false;
        }
        g_ptr_array_add(claim->pinned, workspace);
    }
    *result = claim;
    return true;
}

static bool branch_mount(Claim *claim, json_object *mount, const Author *author, GError **error)
{
    g_autoptr(Workspace) from = mount_open(claim->workspaces, mount, error);
    Workspace *branch = from ? workspace_make_branch(from, message_int(mount, "version", 0),
                                                     mount_text(mount, "sandbox"), author, error)
                             : NULL;

    if (!branch)
        return false;
    g_ptr_array_add(claim->pinned, branch);
    g_ptr_array_add(claim->branches, branch);
    message_set_string(mount, "branch", author->sandbox);
    return true;
}

/* A row gets a branch of each workspace that it may write, and whose mount names a version. */
bool mounts_assign(void *claim, const SandboxSpec *spec, const SnapshotRow *parent, SandboxRow *row,
                   GError **error)
{
    auto_json json_object *list =
        mounts_parse(parent && !spec->shares_workspaces ? parent->mounts : row->mounts);
    Author author = {.tenant = row->tenant, .actor = spec->actor, .sandbox = row->id};

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);

        if (message_int(mount, "version", -1) >= 0 && !message_bool(mount, "read_only", false) &&
            !branch_mount(claim, mount, &author, error))
            return false;
        json_object_object_del(mount, "sandbox");
        json_object_object_del(mount, "version");
    }
    g_free(row->mounts);
    row->mounts = g_strdup(message_text(list, NULL));
    return true;
}

/* Marks each mount with its workspace's newest version. */
void mounts_describe_snapshot(void *state, SnapshotRow *snapshot)
{
    Mounts *mounts = state;
    const SandboxRow *row = sandbox_row(mounts->sandbox);
    auto_json json_object *list = mounts_parse(row->mounts);

    for (size_t i = 0; i < mounts->count; i++) {
        Workspace *workspace = mounts->each[i].workspace;
        json_object *mount = mount_for(list, workspace_id(workspace));

        message_set_string(mount, "sandbox", row->id);
        message_set_int(mount, "version", workspace_newest(workspace));
    }
    snapshot->mounts = g_strdup(message_text(list, NULL));
}

/* MOUNT may be NULL. The result borrows from it. */
static SnapshotPoint point_of(json_object *mount, int64_t time_ms)
{
    return (SnapshotPoint){(char *)message_string(mount, "branch", NULL),
                           message_int(mount, "version", -1), time_ms};
}

static void user_free(WorkspaceUser *user)
{
    g_free(user->id);
    g_free(user->at.branch);
    g_free(user);
}

static void add_user(GPtrArray *users, const Workspace *workspace, const char *mounts,
                     WorkspaceUser user)
{
    auto_json json_object *list = mounts_parse(mounts);
    json_object *mount = mount_for(list, workspace_id(workspace));

    if (!mount)
        return;
    user.id = g_strdup(user.id);
    user.at = point_of(mount, user.at.time_ms);
    user.at.branch = g_strdup(user.at.branch);
    g_ptr_array_add(users, g_memdup2(&user, sizeof user));
}

GPtrArray *mounts_list_users(const Workspace *workspace, void *context, GError **error)
{
    const MountService *service = context;
    g_autoptr(GPtrArray) live = sandboxes_live(service->sandboxes, NULL);
    g_autoptr(GPtrArray) snapshots = store_snapshots(service->store, NULL, error);

    if (!snapshots)
        return NULL;

    GPtrArray *users = g_ptr_array_new_with_free_func((GDestroyNotify)user_free);
    for (guint i = 0; i < live->len; i++) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(live->pdata[i]);

        add_user(users, workspace, row->mounts, (WorkspaceUser){.id = row->id});
    }
    for (guint i = 0; i < snapshots->len; i++) {
        const SnapshotRow *row = snapshots->pdata[i];

        add_user(users, workspace, row->mounts,
                 (WorkspaceUser){row->id, .is_snapshot = true, .at.time_ms = row->created_at});
    }
    return users;
}

static bool undo_mount(Mounts *mounts, Workspace *workspace, const Actor *actor,
                       const SnapshotPoint *point, GError **error)
{
    const SandboxFacts *sandbox = sandbox_facts(mounts->sandbox);
    Author author = {sandbox->tenant, *actor, mounts->key, .sandbox = sandbox->id};
    auto_json json_object *notices = json_object_new_array();

    actor_complete(&author.actor, NULL, sandbox->creator.task, sandbox->creator.step);
    if (!workspace_undo(workspace, &author, point, notices, error))
        return fail_within(error, "cannot undo the changes to '%s'", workspace_name(workspace));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    for (size_t i = 0; i < json_object_array_length(notices); i++) {
        mounts->notices = mounts->notices ?: json_object_new_array();
        json_object_array_add(mounts->notices,
                              json_object_get(json_object_array_get_idx(notices, i)));
    }
    g_clear_pointer(&notices, json_object_put); /* under the lock, which now guards its members */
    return true;
}

/* Undoes the sandbox's own changes since SNAPSHOT. A failure may leave some workspaces undone. */
bool mounts_roll_back(void *state, const Actor *actor, const SnapshotRow *snapshot, GError **error)
{
    Mounts *mounts = state;
    auto_json json_object *list = mounts_parse(snapshot->mounts);

    for (const Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        SnapshotPoint point =
            point_of(mount_for(list, workspace_id(mount->workspace)), snapshot->created_at);

        if (!mount->read_only && !undo_mount(mounts, mount->workspace, actor, &point, error))
            return false;
    }
    return true;
}

void sandbox_add_notices(Sandbox *sandbox, json_object *object)
{
    Mounts *mounts = mounts_of(sandbox);

    if (!mounts)
        return;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    if (mounts->notices)
        json_object_object_add(object, "notices", g_steal_pointer(&mounts->notices));
}
