/* The registry of workspaces, all of which are kept in memory. */
#include "common/files.h"
#include "common/ids.h"
#include "common/timestamp.h"
#include "daemon/service/workspace/private.h"

#define FOLDER_SCRATCH "scratch"

/* Needs the registry's lock. The registry owns the result. */
static Workspace *add(Workspaces *workspaces, const WorkspaceRow *row)
{
    Workspace *workspace = g_atomic_rc_box_new0(Workspace);

    workspace->owner = workspaces;
    workspace->main = workspace;
    workspace->id = g_strdup(row->id);
    workspace->tenant = g_strdup(row->tenant);
    workspace->name = g_strdup(row->name);
    workspace->directory = files_path(workspaces->directory, "%s", row->id);
    workspace->versions = files_path(workspace->directory, FOLDER_VERSIONS);
    workspace->branches =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)workspace_unref);
    workspace->row = workspace_row_copy(row);
    workspace->stored_bytes = -1;
    g_mutex_init(&workspace->write_lock);
    g_mutex_init(&workspace->lock);
    g_cond_init(&workspace->changed);
    workspace_find_versions(workspace);
    g_ptr_array_add(workspaces->all, workspace);
    g_hash_table_insert(workspaces->by_id, workspace->id, workspace);
    return workspace;
}

static void main_clear(Workspace *workspace)
{
    if (workspace->removed)
        files_remove(workspace->directory);
    g_hash_table_unref(workspace->branches);
    g_mutex_clear(&workspace->write_lock);
    g_mutex_clear(&workspace->lock);
    g_cond_clear(&workspace->changed);
    workspace_row_free(workspace->row);
    g_free(workspace->directory);
    g_free(workspace->name);
    g_free(workspace->tenant);
    g_free(workspace->id);
}

static void workspace_clear(void *argument)
{
    Workspace *workspace = argument;

    g_free(workspace->versions);
    branch_clear(&workspace->branch);
    if (workspace == workspace->main)
        main_clear(workspace);
    else
        workspace_unref(workspace->main);
}

Workspace *workspace_ref(Workspace *workspace)
{
    return g_atomic_rc_box_acquire(workspace);
}

void workspace_unref(Workspace *workspace)
{
    g_atomic_rc_box_release_full(workspace, workspace_clear);
}

static void sweep(const Workspaces *workspaces)
{
    g_auto(GStrv) names = files_list(workspaces->directory);

    for (char **name = names; *name; name++) {
        g_autofree char *path = files_path(workspaces->directory, "%s", *name);

        if (!g_hash_table_contains(workspaces->by_id, *name))
            files_remove(path);
    }
}

Workspaces *workspaces_open(Store *store, Events *events, const char *state_dir,
                            FreeSpaceFn free_space, ListUsers list_users, void *context,
                            GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(store, error);

    if (!rows)
        return NULL;

    Workspaces *workspaces = g_new(Workspaces, 1);
    *workspaces = (Workspaces){
        .store = store,
        .events = events,
        .directory = files_path(state_dir, "workspaces"),
        .scratch = files_path(state_dir, "workspaces/" FOLDER_SCRATCH),
        .free_space = free_space,
        .list_users = list_users,
        .context = context,
        .all = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref),
        .by_id = g_hash_table_new(g_str_hash, g_str_equal),
    };
    objects_set_up();
    for (guint i = 0; i < rows->len; i++)
        if (!branches_load(add(workspaces, rows->pdata[i]), error))
            return NULL;
    sweep(workspaces);
    return workspaces;
}

char *workspaces_make_scratch(Workspaces *workspaces, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *path = files_path(workspaces->scratch, "%s", id);

    return files_make_directory(path, 0700, error) ? g_steal_pointer(&path) : NULL;
}

static bool make_repository(Workspaces *workspaces, const char *directory, GError **error)
{
    g_autofree char *scratch = workspaces_make_scratch(workspaces, error);

    if (!scratch)
        return false;

    g_autofree char *versions = files_path(scratch, FOLDER_VERSIONS);
    g_autofree char *refs = g_path_get_dirname(versions);
    bool made = objects_create_repository(scratch, error) &&
                files_make_directory(versions, 0700, error) && files_sync(refs, error) &&
                files_publish(scratch, directory, error);
    files_remove(scratch);
    return made;
}

bool workspaces_check_room(Workspaces *workspaces, const char *tenant, const char *sandbox,
                           int64_t needed, GError **error)
{
    g_autoptr(GError) why = NULL;

    if (workspaces->free_space(tenant, sandbox, &why, workspaces->context) >= needed)
        return true;
    g_propagate_error(error, g_steal_pointer(&why));
    return false;
}

static bool check_room(Workspaces *workspaces, const char *tenant, GError **error)
{
    if (workspaces_count(workspaces, tenant) >= TENANT_MAX_WORKSPACES)
        return fail(error, ERROR_QUOTA, "a tenant may have %d workspaces: remove some",
                    TENANT_MAX_WORKSPACES);
    return workspaces_check_room(workspaces, tenant, NULL, 1, error);
}

static bool store_new(Workspaces *workspaces, const WorkspaceRow *row, GError **error)
{
    g_autofree char *directory = files_path(workspaces->directory, "%s", row->id);
    g_autoptr(GError) cause = NULL;

    if (make_repository(workspaces, directory, &cause) &&
        store_put_workspace(workspaces->store, row, &cause))
        return true;
    files_remove(directory);
    if (error_is(cause, ERROR_EXISTS))
        return fail(error, ERROR_EXISTS, "a workspace named '%s' exists", row->name);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

Workspace *workspaces_create(Workspaces *workspaces, const Author *author, const char *tenant,
                             const char *name, WorkspaceLimits limits, GError **error)
{
    g_autofree char *id = id_new(), *secret = id_new();
    WorkspaceRow row = {
        .id = id,
        .tenant = (char *)(tenant ?: ""),
        .name = (char *)name,
        .secret = secret,
        .grants = "[]",
        .max_bytes = limits.bytes ?: WORKSPACE_DEFAULT_BYTES,
        .max_files = limits.files ?: WORKSPACE_DEFAULT_FILES,
        .created_at = now_ms(),
    };

    if (!id_check_name("workspace", name, error) || !check_room(workspaces, row.tenant, error) ||
        !store_new(workspaces, &row, error))
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspaces->lock);
    Workspace *workspace = add(workspaces, &row);
    workspace_emit(workspace, author, "workspace.created", NULL);
    return workspace_ref(workspace);
}

static bool is_own(const Workspace *workspace, const Author *caller)
{
    return g_str_equal(workspace->tenant, caller->tenant ?: "");
}

static bool can_find(Workspace *workspace, const Author *caller)
{
    if (is_own(workspace, caller) || !*(caller->tenant ?: ""))
        return true;
    if (*workspace->tenant)
        return false;

    g_autoptr(Rights) rights = workspace_rights(workspace, caller);
    return rights_most(rights) != RIGHT_NONE;
}

/* NAME may be NULL, for all. */
static GPtrArray *select_for(Workspaces *workspaces, const Author *caller, const char *name)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspaces->lock);
    Workspace *by_id = name ? g_hash_table_lookup(workspaces->by_id, name) : NULL;

    if (by_id && can_find(by_id, caller))
        g_ptr_array_add(found, workspace_ref(by_id));
    for (guint i = 0; !by_id && i < workspaces->all->len; i++) {
        Workspace *workspace = workspaces->all->pdata[i];

        if ((!name || g_str_equal(workspace->name, name)) && can_find(workspace, caller))
            g_ptr_array_add(found, workspace_ref(workspace));
    }
    return found;
}

GPtrArray *workspaces_list(Workspaces *workspaces, const Author *caller)
{
    return select_for(workspaces, caller, NULL);
}

bool workspaces_any_hidden_from(Workspaces *workspaces, const Author *caller)
{
    g_autoptr(GPtrArray) found = workspaces_list(workspaces, caller);

    for (guint i = 0; i < found->len; i++) {
        g_autoptr(Rights) rights = workspace_rights(found->pdata[i], caller);

        if (rights_least(rights) == RIGHT_NONE)
            return true;
    }
    return false;
}

Workspace *workspaces_find(Workspaces *workspaces, const Author *caller, const char *reference,
                           GError **error)
{
    g_autoptr(GPtrArray) found = select_for(workspaces, caller, reference);

    for (guint i = 0; i < found->len; i++)
        if (found->len == 1 || is_own(found->pdata[i], caller))
            return workspace_ref(found->pdata[i]);
    if (found->len == 0)
        fail(error, ERROR_NOT_FOUND,
             "there is no workspace '%.80s': `hutch workspace create` makes one", reference);
    else
        fail(error, ERROR_INVALID, "several tenants have a workspace '%s': give its id", reference);
    return NULL;
}

static GPtrArray *owned_by(Workspaces *workspaces, const char *tenant)
{
    Author owner = {.tenant = tenant};
    GPtrArray *found = workspaces_list(workspaces, &owner);

    for (guint i = found->len; i-- > 0;)
        if (!is_own(found->pdata[i], &owner))
            g_ptr_array_remove_index_fast(found, i);
    return found;
}

unsigned workspaces_count(Workspaces *workspaces, const char *tenant)
{
    g_autoptr(GPtrArray) owned = owned_by(workspaces, tenant);

    return owned->len;
}

int64_t workspaces_stored_bytes(Workspaces *workspaces, const char *tenant)
{
    g_autoptr(GPtrArray) owned = owned_by(workspaces, tenant);
    int64_t bytes = 0;

    for (guint i = 0; i < owned->len; i++)
        bytes += workspace_stored_bytes(owned->pdata[i]);
    return bytes;
}

static bool check_unused(const Workspace *workspace, GError **error)
{
    const Workspaces *workspaces = workspace->owner;
    g_autoptr(GPtrArray) users = workspaces->list_users(workspace, workspaces->context, error);

    if (!users || users->len == 0)
        return users != NULL;

    const WorkspaceUser *user = users->pdata[0];
    return fail(error, ERROR_CONFLICT, "the %s %s has '%s': remove that first",
                user->is_snapshot ? "snapshot" : "sandbox", user->id, workspace->name);
}

/* New pins wait from here on, so nothing can start to use the workspace after it was found
 * unused. */
static bool begin_removal(Workspace *workspace, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->lock);

    if (workspace->pins > 0)
        return fail(error, ERROR_CONFLICT, "a sandbox or a snapshot that has '%s' is being made",
                    workspace->name);
    return workspace->removing = true;
}

static void end_removal(Workspace *workspace, bool removed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->lock);

    workspace->removing = false;
    workspace->removed = removed;
    if (removed)
        g_hash_table_remove_all(workspace->branches);
    g_cond_broadcast(&workspace->changed);
}

/* The files are removed with the last reference. */
bool workspace_remove(Workspace *workspace, const Author *author, GError **error)
{
    Workspaces *workspaces = workspace->owner;

    if (!workspace_check_admin(workspace, author, error))
        return false;

    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&workspace->write_lock);
    if (!workspace_check_exists(workspace, error) || !begin_removal(workspace, error))
        return false;

    bool removed = check_unused(workspace, error) &&
                   store_delete_workspace(workspaces->store, workspace->id, error);
    end_removal(workspace, removed);
    if (!removed)
        return false;
    workspace_emit(workspace, author, "workspace.removed", NULL);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspaces->lock);
    g_hash_table_remove(workspaces->by_id, workspace->id);
    g_ptr_array_remove(workspaces->all, workspace);
    return true;
}
