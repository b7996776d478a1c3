#include "daemon/sandbox/branches.h"

#include "daemon/sandbox/snapshots.h"
#include "daemon/sandbox/workspace-mounts.h"
#include "daemon/service/workspace/branches.h"

struct Claims {
    Sandboxes *sandboxes;
    GPtrArray *held; /* of Workspace, each with a claim */
    GPtrArray *made; /* those that are new, until they are kept */
};

Claims *claims_take(Sandboxes *sandboxes, const char *mounts, GError **error)
{
    auto_json json_object *list = mounts_parse(mounts);
    g_autoptr(Claims) claims = g_new(Claims, 1);

    *claims = (Claims){sandboxes, g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unpin),
                       g_ptr_array_new()};
    for (size_t i = 0; mount_at(list, i); i++) {
        g_autoptr(Workspace) workspace = mount_open(sandboxes, mount_at(list, i), error);

        if (!workspace || !workspace_pin(workspace, error))
            return NULL;
        g_ptr_array_add(claims->held, workspace);
    }
    return g_steal_pointer(&claims);
}

void claims_keep(Claims *claims)
{
    g_ptr_array_set_size(claims->made, 0);
}

void claims_free(Claims *claims)
{
    for (guint i = 0; i < claims->made->len; i++)
        workspace_discard_branch(claims->made->pdata[i]);
    g_ptr_array_unref(claims->made);
    g_ptr_array_unref(claims->held);
    g_free(claims);
}

static bool branch_mount(Claims *claims, json_object *mount, const Author *author, GError **error)
{
    g_autoptr(Workspace) from = mount_open(claims->sandboxes, mount, error);
    Workspace *branch = from ? workspace_make_branch(from, message_int(mount, "version", 0),
                                                     mount_text(mount, "sandbox"), author, error)
                             : NULL;

    if (!branch)
        return false;
    g_ptr_array_add(claims->held, branch);
    g_ptr_array_add(claims->made, branch);
    message_set_string(mount, "branch", author->sandbox);
    return true;
}

bool claims_branch(Claims *claims, SandboxRow *row, const Actor *actor, GError **error)
{
    auto_json json_object *list = mounts_parse(row->mounts);
    Author author = {.tenant = row->tenant, .actor = *actor, .sandbox = row->id};

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);

        if (message_int(mount, "version", -1) >= 0 && !message_bool(mount, "read_only", false) &&
            !branch_mount(claims, mount, &author, error))
            return false;
        json_object_object_del(mount, "sandbox");
        json_object_object_del(mount, "version");
    }
    if (list) {
        g_free(row->mounts);
        row->mounts = g_strdup(message_text(list, NULL));
    }
    return true;
}

char *mounts_mark(Sandbox *sandbox)
{
    auto_json json_object *list = mounts_parse(sandbox->row->mounts);

    for (size_t i = 0; list && i < sandbox->mounts->count; i++) {
        Workspace *workspace = sandbox->mounts->each[i].workspace;
        json_object *mount = mount_for(list, workspace_id(workspace));

        message_set_string(mount, "sandbox", sandbox->id);
        message_set_int(mount, "version", workspace_newest(workspace));
    }
    return list ? g_strdup(message_text(list, NULL)) : NULL;
}

/* MOUNT may be NULL. The result borrows from it. */
static SnapshotPoint moment_of(json_object *mount, int64_t time_ms)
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
    user.at = moment_of(mount, user.at.time_ms);
    user.at.branch = g_strdup(user.at.branch);
    g_ptr_array_add(users, g_memdup2(&user, sizeof user));
}

GPtrArray *mounts_list_users(const Workspace *workspace, void *context, GError **error)
{
    g_autoptr(GPtrArray) live = sandboxes_live(context, NULL);
    g_autoptr(GPtrArray) snapshots = snapshots_list(context, NULL, error);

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

static bool undo_mount(Sandbox *sandbox, Workspace *workspace, const Actor *actor,
                       const SnapshotPoint *moment, GError **error)
{
    Mounts *mounts = sandbox->mounts;
    Author author = {sandbox->tenant, *actor, mounts->key, .sandbox = sandbox->id};
    auto_json json_object *notices = json_object_new_array();

    actor_complete(&author.actor, NULL, sandbox->creator.task, sandbox->creator.step);
    if (!workspace_undo(workspace, &author, moment, notices, error))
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

bool mounts_undo(Sandbox *sandbox, const Actor *actor, const char *mounts, int64_t time_ms,
                 GError **error)
{
    auto_json json_object *list = mounts_parse(mounts);

    for (size_t i = 0; sandbox->mounts && i < sandbox->mounts->count; i++) {
        const Mount *mount = &sandbox->mounts->each[i];
        SnapshotPoint moment = moment_of(mount_for(list, workspace_id(mount->workspace)), time_ms);

        if (!mount->read_only && !undo_mount(sandbox, mount->workspace, actor, &moment, error))
            return false;
    }
    return true;
}

void sandbox_add_notices(Sandbox *sandbox, json_object *object)
{
    Mounts *mounts = sandbox->mounts;

    if (!mounts)
        return;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mounts->lock);
    if (mounts->notices)
        json_object_object_add(object, "notices", g_steal_pointer(&mounts->notices));
}

static bool check_one_id(const GPtrArray *branches, const char *reference, GError **error)
{
    for (guint i = 1; i < branches->len; i++)
        if (!g_str_equal(workspace_branch_id(branches->pdata[i]),
                         workspace_branch_id(branches->pdata[0])))
            return fail(error, ERROR_INVALID,
                        "'%s' is ambiguous: more than one branch's id starts so", reference);
    return true;
}

Workspace *sandboxes_find_branch(Sandboxes *sandboxes, Workspace *workspace, const Author *caller,
                                 const char *reference, GError **error)
{
    if (g_str_equal(reference, MAIN_BRANCH))
        return workspace_get_branch(workspace, NULL);

    g_autoptr(GPtrArray) found = workspace_list_branches(workspace, caller, reference);
    g_autoptr(Sandbox) sandbox = sandboxes_find(sandboxes, caller->tenant, reference, NULL);
    g_autoptr(SandboxRow) row = sandbox ? sandbox_copy_row(sandbox) : NULL;
    auto_json json_object *list = row ? mounts_parse(row->mounts) : NULL;
    json_object *mount = mount_for(list, workspace_id(workspace));

    if (mount)
        return mount_open(sandboxes, mount, error);
    if (found->len == 0)
        fail(error, ERROR_NOT_FOUND,
             "'%s' has no branch '%.80s': `hutch workspace branches` lists them",
             workspace_name(workspace), reference);
    return found->len > 0 && check_one_id(found, reference, error) ? workspace_ref(found->pdata[0])
                                                                   : NULL;
}

GPtrArray *sandbox_list_branches(Sandbox *sandbox, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    auto_json json_object *list = mounts_parse(row->mounts);

    for (size_t i = 0; mount_at(list, i); i++) {
        Workspace *branch = mount_open(sandbox->owner, mount_at(list, i), error);

        if (!branch)
            return NULL;
        g_ptr_array_add(found, branch);
    }
    if (!list)
        fail(error, ERROR_CONFLICT, "the sandbox has no workspace");
    return list ? g_steal_pointer(&found) : NULL;
}

GPtrArray *sandboxes_recall_branches(Sandboxes *sandboxes, const Author *caller, const char *prefix,
                                     GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    g_autoptr(GPtrArray) workspaces = workspaces_list(sandboxes->workspaces, caller);

    for (guint i = 0; *prefix && i < workspaces->len; i++)
        g_ptr_array_extend_and_steal(found,
                                     workspace_list_branches(workspaces->pdata[i], caller, prefix));
    if (found->len == 0)
        fail(error, ERROR_SANDBOX_NOT_FOUND, "there is no sandbox '%.80s'", prefix);
    return found->len > 0 && check_one_id(found, prefix, error) ? g_steal_pointer(&found) : NULL;
}

static bool is_paused_unsaved(const Sandbox *sandbox)
{
    return sandbox->row->saved && *(sandbox->row->unsaved ?: "");
}

bool sandbox_save_if_paused(Sandbox *sandbox, const Actor *actor, GError **error)
{
    g_autoptr(Turn) turn = turn_take(sandbox, NULL);

    if (!turn || !is_paused_unsaved(sandbox))
        return true;
    return sandbox_resume_if_unsaved(sandbox, actor, error) &&
           sandbox_pause_in_turn(sandbox, &(Pause){.actor = actor}, error) &&
           (!is_paused_unsaved(sandbox) || fail(error, ERROR_UNSAVED, "%s", sandbox->row->unsaved));
}
