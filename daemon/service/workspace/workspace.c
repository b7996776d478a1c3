/* One workspace's settings: its limits and its grants. */
#include "daemon/service/workspace/private.h"

const char *workspace_id(const Workspace *workspace)
{
    return workspace->id;
}

const char *workspace_name(const Workspace *workspace)
{
    return workspace->name;
}

WorkspaceRow *workspace_copy_row(Workspace *workspace)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->main->lock);

    return workspace_row_copy(workspace->main->row);
}

uint64_t workspace_state(Workspace *workspace)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->main->lock);

    return state_of(workspace->newest, workspace->main->grant_changes);
}

int64_t workspace_stored_bytes(Workspace *workspace)
{
    if (workspace->main->stored_bytes < 0) {
        g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&workspace->main->write_lock);

        workspace->main->stored_bytes = objects_sweep(workspace->directory, NULL);
    }
    return workspace->main->stored_bytes;
}

bool workspace_check_exists(const Workspace *workspace, GError **error)
{
    if (workspace->main->removed)
        return fail(error, ERROR_NOT_FOUND, "the workspace '%s' has been removed", workspace->name);
    return !workspace->removed ||
           fail(error, ERROR_NOT_FOUND, "the branch %s of '%s' has been pruned",
                workspace->branch.id, workspace->name);
}

static void add_pin(Workspace *workspace)
{
    if (workspace->pins++ == 0)
        workspace->pinned_at = workspace->newest;
}

bool workspace_pin(Workspace *workspace, GError **error)
{
    Workspace *main = workspace->main;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);

    while (main->removing)
        g_cond_wait(&main->changed, &main->lock);
    if (!workspace_check_exists(workspace, error))
        return false;
    add_pin(workspace_ref(workspace));
    if (workspace != main)
        add_pin(main);
    return true;
}

void workspace_unpin(Workspace *workspace)
{
    Workspace *main = workspace->main;

    g_mutex_lock(&main->lock);
    workspace->pins--;
    main->pins -= workspace != main;
    g_mutex_unlock(&main->lock);
    workspace_unref(workspace);
}

void workspace_emit(Workspace *workspace, const Author *author, const char *type,
                    json_object *details)
{
    auto_json json_object *rest = details ?: json_object_new_object();
    json_object *all = event_details("workspace", workspace->name, NULL);

    json_object_object_foreach (rest, key, value)
        json_object_object_add(all, key, json_object_get(value));
    message_set_string(all, "branch", workspace->branch.id);
    message_set_string(all, "workspace_id", workspace->id);
    events_emit(workspace->owner->events,
                (Event){.type = type,
                        .tenant = *(author->tenant ?: "") ? author->tenant : workspace->tenant,
                        .sandbox = author->sandbox,
                        .actor = &author->actor,
                        .details = all});
}

static bool member_is(json_object *rule, const char *member, const char *text)
{
    return g_str_equal(message_string(rule, member, ""), text);
}

static Right right_of(json_object *rule)
{
    Right right = RIGHT_WRITE;

    while (right > RIGHT_NONE && !member_is(rule, "access", right_names[right]))
        right--;
    return right;
}

Rights *workspace_rights_locked(const Workspace *workspace, const Author *caller)
{
    bool is_other_tenant =
        *(caller->tenant ?: "") && !g_str_equal(caller->tenant, workspace->tenant);
    Rights *rights = rights_new(is_other_tenant ? RIGHT_NONE : RIGHT_WRITE);
    auto_json json_object *rules = json_tokener_parse(workspace->main->row->grants);

    for (size_t i = 0; i < json_object_array_length(rules); i++) {
        json_object *rule = json_object_array_get_idx(rules, i);

        if (member_is(rule, "key", caller->holder ?: caller->actor.key))
            rights_add(rights, right_of(rule), message_string(rule, "pattern", ""), NULL);
    }
    return rights;
}

Rights *workspace_rights(Workspace *workspace, const Author *caller)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->main->lock);

    return workspace_rights_locked(workspace, caller);
}

bool workspace_check_admin(Workspace *workspace, const Author *caller, GError **error)
{
    g_autoptr(Rights) rights = workspace_rights(workspace, caller);

    return !*(caller->tenant ?: "") ||
           (g_str_equal(caller->tenant, workspace->tenant) &&
            rights_least(rights) == RIGHT_WRITE) ||
           fail(error, ERROR_DENIED,
                "this needs the operator, or a key of the workspace's tenant that may write all of "
                "'%s'",
                workspace->name);
}

/* Needs `write_lock`. ROW borrows its strings. */
static bool commit_row(Workspace *workspace, const WorkspaceRow *row, GError **error)
{
    if (!workspace_check_exists(workspace, error) ||
        !store_put_workspace(workspace->owner->store, row, error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->main->lock);
    g_autoptr(WorkspaceRow) earlier = workspace->main->row;
    workspace->main->row = workspace_row_copy(row);
    workspace->main->grant_changes += !g_str_equal(earlier->grants, row->grants);
    return true;
}

bool workspace_set_limits(Workspace *workspace, const Author *author, WorkspaceLimits limits,
                          GError **error)
{
    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&workspace->main->write_lock);
    WorkspaceRow row = *workspace->main->row;

    row.max_bytes = limits.bytes ?: row.max_bytes;
    row.max_files = limits.files ?: row.max_files;
    if (!workspace_check_admin(workspace, author, error) || !commit_row(workspace, &row, error))
        return false;
    workspace_emit(
        workspace, author, "workspace.limited",
        event_with(event_with(NULL, "max_bytes", row.max_bytes), "max_files", row.max_files));
    return true;
}

/* Drops the rules of KEY for PATTERN, or all its rules, and then adds one unless ACCESS is NULL. */
static bool change_rules(Workspace *workspace, const Author *author, const char *key,
                         const char *access, const char *pattern, GError **error)
{
    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&workspace->main->write_lock);
    WorkspaceRow row = *workspace->main->row;
    auto_json json_object *rules = json_tokener_parse(row.grants);
    size_t count = json_object_array_length(rules);

    if (!workspace_check_admin(workspace, author, error))
        return false;
    for (size_t i = count; i-- > 0;) {
        json_object *rule = json_object_array_get_idx(rules, i);

        if (member_is(rule, "key", key) && (!pattern || member_is(rule, "pattern", pattern)))
            json_object_array_del_idx(rules, i, 1);
    }
    if (access)
        json_object_array_add(
            rules, event_details("key", key, "access", access, "pattern", pattern, NULL));
    else if (json_object_array_length(rules) == count)
        return fail(error, ERROR_NOT_FOUND, "the key %.40s has no such grant", key);
    if (json_object_array_length(rules) > WORKSPACE_MAX_GRANTS)
        return fail(error, ERROR_TOO_LARGE, "a workspace has at most %d grants",
                    WORKSPACE_MAX_GRANTS);

    row.grants = (char *)message_text(rules, NULL);
    if (!commit_row(workspace, &row, error))
        return false;
    workspace_emit(workspace, author, access ? "workspace.granted" : "workspace.revoked",
                   event_details("grantee", key, "access", access, "pattern", pattern, NULL));
    return true;
}

bool workspace_grant(Workspace *workspace, const Author *author, const char *key, Right right,
                     const char *pattern, GError **error)
{
    g_autoptr(Rights) trial = rights_new(RIGHT_NONE);

    return rights_add(trial, right, pattern, error) &&
           change_rules(workspace, author, key, right_names[right], pattern, error);
}

bool workspace_revoke(Workspace *workspace, const Author *author, const char *key,
                      const char *pattern, GError **error)
{
    return change_rules(workspace, author, key, NULL, pattern, error);
}
