/*
 * The registry of a workspace's branches.
 *
 * A branch exists once refs/branches/ID.json does. Its later versions are in the folder beside that
 * file, which is created for the second version. So a fork writes one small file, however large the
 * workspace is.
 */
#include "daemon/service/workspace/branches.h"

#include "common/files.h"
#include "common/timestamp.h"
#include "daemon/service/workspace/private.h"

#include <inttypes.h>
#include <stdlib.h>

#define SUFFIX ".json"

enum {
    FIRST_SWEEP_AT = 1000
};

const char *workspace_branch_id(const Workspace *branch)
{
    return branch->branch.id;
}

int64_t workspace_newest(Workspace *branch)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&branch->main->lock);

    return branch->newest;
}

static char *folder_of(const Workspace *workspace)
{
    return files_path(workspace->directory, "refs/branches");
}

static char *file_of(const Workspace *branch)
{
    return g_strconcat(branch->versions, SUFFIX, NULL);
}

static void write_version_ref(json_object *stored, const char *member, const VersionRef *ref)
{
    json_object *object = message_add_object(stored, member);

    message_set_int(object, "version", ref->number);
    message_set_string(object, "commit", git_oid_tostr_s(&ref->commit));
}

static VersionRef read_version_ref(json_object *stored, const char *member)
{
    json_object *object = message_member(stored, member, json_type_object);
    VersionRef ref = {.number = message_int(object, "version", NEVER_KEPT)};

    git_oid_fromstrp(&ref.commit, message_string(object, "commit", "0"));
    return ref;
}

bool branch_store(const Workspace *workspace, GError **error)
{
    const Branch *branch = &workspace->branch;
    g_autofree char *file = file_of(workspace);
    auto_json json_object *stored =
        event_details("tenant", branch->tenant, "parent_sandbox", branch->parent_sandbox,
                      "parent_branch", branch->parent_branch, NULL);

    message_set_int(stored, "created_at", branch->created_at);
    message_set_int(stored, "salt", branch->salt);
    write_version_ref(stored, "start", &branch->start);
    write_version_ref(stored, "kept", &branch->kept);
    return files_replace_json(file, stored, error);
}

/* Takes ownership of BRANCH's strings. */
static Workspace *branch_new(Workspace *main, Branch branch)
{
    Workspace *workspace = g_atomic_rc_box_new0(Workspace);
    g_autofree char *folder = folder_of(main);

    workspace->main = workspace_ref(main);
    workspace->owner = main->owner;
    workspace->id = main->id;
    workspace->tenant = main->tenant;
    workspace->name = main->name;
    workspace->directory = main->directory;
    workspace->versions = files_path(folder, "%s", branch.id);
    workspace->branch = branch;
    workspace_find_versions(workspace);
    return workspace;
}

void branch_clear(Branch *branch)
{
    g_free(branch->id);
    g_free(branch->tenant);
    g_free(branch->parent_sandbox);
    g_free(branch->parent_branch);
}

static bool load(Workspace *main, const char *file, GError **error)
{
    auto_json json_object *stored = files_read_json(file, error);

    if (!stored)
        return false;

    Branch branch = {
        .id = g_strndup(basename(file), strlen(basename(file)) - strlen(SUFFIX)),
        .tenant = g_strdup(message_string(stored, "tenant", "")),
        .parent_sandbox = g_strdup(message_string(stored, "parent_sandbox", "")),
        .parent_branch = g_strdup(message_string(stored, "parent_branch", NULL)),
        .created_at = message_int(stored, "created_at", 0),
        .salt = message_int(stored, "salt", 0),
        .start = read_version_ref(stored, "start"),
        .kept = read_version_ref(stored, "kept"),
    };
    g_hash_table_insert(main->branches, branch.id, branch_new(main, branch));
    return true;
}

/* An entry that is neither a branch's file nor its folder is left over from a crash, and is
 * removed. */
bool branches_load(Workspace *main, GError **error)
{
    g_autofree char *folder = folder_of(main);
    g_auto(GStrv) names = files_list(folder);

    for (char **name = names; *name; name++) {
        g_autofree char *path = files_path(folder, "%s", *name);
        g_autofree char *file = g_strconcat(path, SUFFIX, NULL);

        if (g_str_has_suffix(*name, SUFFIX) && !load(main, path, error))
            return false;
        if (!g_str_has_suffix(*name, SUFFIX) && !g_file_test(file, G_FILE_TEST_EXISTS))
            files_remove(path);
    }
    keep_recover(main);
    return true;
}

Workspace *workspace_get_branch(Workspace *workspace, const char *id)
{
    Workspace *main = workspace->main;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);
    Workspace *branch = id ? g_hash_table_lookup(main->branches, id) : main;

    return branch ? workspace_ref(branch) : NULL;
}

Workspace *branch_parent(const Workspace *branch)
{
    const char *id = branch->branch.parent_branch;

    return id ? g_hash_table_lookup(branch->main->branches, id) : NULL;
}

static bool is_visible(const Workspace *branch, const Author *caller)
{
    return !*(caller->tenant ?: "") || g_str_equal(caller->tenant, branch->branch.tenant);
}

Workspace *branches_find_salt(Workspace *workspace, const Author *caller, uint32_t salt)
{
    Workspace *main = workspace->main, *branch;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);
    GHashTableIter next;

    if (salt == workspace->branch.salt || salt == 0)
        return workspace_ref(salt ? workspace : main);
    g_hash_table_iter_init(&next, main->branches);
    while (g_hash_table_iter_next(&next, NULL, (void **)&branch))
        if (branch->branch.salt == salt && is_visible(branch, caller))
            return workspace_ref(branch);
    return NULL;
}

static int compare_ages(const void *a, const void *b)
{
    const Branch *first = &(*(Workspace *const *)a)->branch;
    const Branch *second = &(*(Workspace *const *)b)->branch;

    if (first->created_at != second->created_at)
        return first->created_at < second->created_at ? -1 : 1;
    return strcmp(first->id, second->id);
}

GPtrArray *workspace_list_branches(Workspace *workspace, const Author *caller, const char *prefix)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_unref);
    Workspace *main = workspace->main, *branch;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);
    GHashTableIter next;

    g_hash_table_iter_init(&next, main->branches);
    while (g_hash_table_iter_next(&next, NULL, (void **)&branch))
        if (g_str_has_prefix(branch->branch.id, prefix) && is_visible(branch, caller))
            g_ptr_array_add(found, workspace_ref(branch));
    g_ptr_array_sort(found, compare_ages);
    return found;
}

json_object *workspace_describe_branch(Workspace *workspace, const Author *caller)
{
    const Branch *branch = &workspace->branch;
    g_autoptr(View) view = view_open(workspace, caller);
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, NULL);
    json_object *reply =
        event_details("id", branch->id, "tenant", *branch->tenant ? branch->tenant : NULL, "parent",
                      branch->parent_sandbox, NULL);

    message_set_int(reply, "start_version", branch->start.number);
    message_set_int(reply, "version", view->newest);
    timestamp_set(reply, "created_at", branch->created_at);
    if (newest) {
        message_set_int(reply, "bytes", newest->bytes);
        message_set_int(reply, "files", newest->files);
        timestamp_set(reply, "changed_at", MAX(newest->time_ms, branch->created_at));
    }

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&workspace->main->lock);
    if (branch->kept.number != NEVER_KEPT)
        message_set_int(reply, "kept_version", branch->kept.number);
    return reply;
}

/* The file is removed first, so that a crash cannot leave a branch without its versions. */
bool branches_remove(Workspace *main, const GPtrArray *branches, GError **error)
{
    g_autofree char *folder = folder_of(main);

    for (guint i = 0; i < branches->len; i++) {
        Workspace *branch = branches->pdata[i];
        g_autofree char *file = file_of(branch);

        files_remove(file);

        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);
        branch->removed = true;
        g_hash_table_remove(main->branches, branch->branch.id);
    }
    if (branches->len > 0 && !files_sync(folder, error))
        return false;
    for (guint i = 0; i < branches->len; i++)
        files_remove(((Workspace *)branches->pdata[i])->versions);
    return true;
}

void workspace_discard_branch(Workspace *branch)
{
    g_autoptr(GMutexLocker) write_lock = g_mutex_locker_new(&branch->main->write_lock);
    g_autoptr(GPtrArray) one = g_ptr_array_new();

    g_ptr_array_add(one, branch);
    branches_remove(branch->main, one, NULL);
}

/* Branches without changes count against no quota, so they are swept to keep their number
 * bounded. */
static void sweep_if_due(Workspace *main)
{
    g_mutex_lock(&main->lock);
    guint count = g_hash_table_size(main->branches);
    bool is_due = count >= MAX(main->sweep_at, FIRST_SWEEP_AT);
    main->sweep_at = is_due ? count + FIRST_SWEEP_AT : main->sweep_at;
    g_mutex_unlock(&main->lock);

    if (is_due)
        prune_unchanged_branches(main);
}

bool branch_make_folder(const Workspace *branch, GError **error)
{
    g_autofree char *folder = folder_of(branch);

    return files_make_directory(branch->versions, 0700, error) && files_sync(folder, error);
}

static bool store_new(const Workspace *branch, GError **error)
{
    g_autofree char *folder = folder_of(branch), *refs = g_path_get_dirname(folder);

    return files_make_directory(folder, 0700, error) && files_sync(refs, error) &&
           branch_store(branch, error);
}

/* The open view blocks pruning until the branch is registered. */
Workspace *workspace_make_branch(Workspace *from, int64_t version, const char *parent,
                                 const Author *author, GError **error)
{
    Workspace *main = from->main;

    sweep_if_due(main);

    g_autoptr(View) view = view_open(from, author);
    if (!version_exists(from, version)) {
        fail(error, ERROR_NOT_FOUND, "version %" PRId64 " of '%s' has been pruned", version,
             from->name);
        return NULL;
    }

    g_autoptr(Version) start = version_load(from, view->objects, version);
    if (!objects_check(view->objects, error))
        return NULL;

    Branch branch = {
        .id = g_strdup(author->sandbox),
        .tenant = g_strdup(author->tenant ?: ""),
        .parent_sandbox = g_strdup(parent),
        .parent_branch = g_strdup(from->branch.id),
        .created_at = now_ms(),
        .salt = arc4random() | 1,
        .start = {version, start->commit},
        .kept.number = NEVER_KEPT,
    };
    g_autoptr(Workspace) made = branch_new(main, branch);
    if (!store_new(made, error) || !workspace_pin(made, error))
        return NULL;
    g_mutex_lock(&main->lock);
    g_hash_table_insert(main->branches, branch.id, workspace_ref(made));
    g_mutex_unlock(&main->lock);
    workspace_emit(made, author, "workspace.branched",
                   event_with(event_details("parent", parent, NULL), "version", version));
    return made;
}
