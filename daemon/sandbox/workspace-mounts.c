/* Which workspaces a sandbox has, and who may reach them through it. */
#include "daemon/sandbox/workspace-mounts.h"

#include "common/fields.h"
#include "common/quantity.h"
#include "daemon/runtime/vm/qemu/host.h"
#include "daemon/service/workspace/branches.h"

enum {
    MAX_MOUNT_PATH = 200,
    MOST_LEFT_BY_SAVES = 64 * 1024 * 1024,
};

json_object *mount_for(json_object *list, const char *id)
{
    for (size_t i = 0; mount_at(list, i); i++)
        if (g_str_equal(mount_text(mount_at(list, i), "id"), id))
            return mount_at(list, i);
    return NULL;
}

Workspace *mount_open(Sandboxes *sandboxes, json_object *mount, GError **error)
{
    const char *name = mount_text(mount, "name"), *id = message_string(mount, "branch", NULL);
    g_autoptr(Workspace) workspace =
        workspaces_find(sandboxes->workspaces, &(Author){0}, mount_text(mount, "id"), NULL);
    Workspace *branch = workspace ? workspace_get_branch(workspace, id) : NULL;

    if (!workspace)
        fail(error, ERROR_NOT_FOUND, "the workspace '%s' has been removed", name);
    else if (!branch)
        fail(error, ERROR_NOT_FOUND, "the branch %s of '%s' has been pruned", id, name);
    return branch;
}

/* The host's reserve is there to let saves finish. They leave a little, for the database. */
static int64_t room_on_host(Sandboxes *sandboxes, const char *tenant, const char *sandbox)
{
    const AdmissionLimits *limits = &sandboxes->options.limits;

    if (!sandbox || !sandboxes_may_use_reserve(sandboxes, tenant, sandbox))
        return sandboxes_disk_room(sandboxes, tenant);
    return host_free_disk(limits->state_dir) - MIN(limits->min_free_disk / 16, MOST_LEFT_BY_SAVES);
}

/* What a sandbox saves is on its own disk too, and counts only once. */
static int64_t room_left(const char *tenant, const char *sandbox, GError **why, void *context)
{
    Sandboxes *sandboxes = context;
    int64_t on_host = room_on_host(sandboxes, tenant, sandbox);
    int64_t quota = tenants_quotas(sandboxes->tenants, tenant).stored_mb << 20;
    int64_t in_quota =
        quota ? quota - sandboxes_stored_bytes_without(sandboxes, tenant, sandbox) : INT64_MAX;
    g_autofree char *size = quantity_format_size(quota);

    if (on_host < in_quota)
        fail(why, ERROR_HOST_DISK_FULL, "the host's disk has no room for this");
    else
        fail(why, ERROR_QUOTA,
             "the tenant's quota is %s of storage, and this would be more: prune old versions, or "
             "remove what is not needed",
             size);
    return MIN(on_host, in_quota);
}

Workspaces *sandboxes_open_workspaces(Sandboxes *sandboxes, GError **error)
{
    return workspaces_open(sandboxes->store, sandboxes->events, sandboxes->options.limits.state_dir,
                           room_left, mounts_list_users, sandboxes, error);
}

Workspaces *sandboxes_workspaces(Sandboxes *sandboxes)
{
    return sandboxes->workspaces;
}

bool sandboxes_check_no_workspaces(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    return workspaces_count(sandboxes->workspaces, tenant) == 0 ||
           fail(error, ERROR_CONFLICT, "the tenant %s has workspaces: remove them first", tenant);
}

/* Whether CALLER may have what another key's copies hold, given that it needs LEAST everywhere. */
static bool check_others(Sandboxes *sandboxes, const char *mounts, const Author *caller,
                         Right least, GError **error)
{
    auto_json json_object *list = *(caller->tenant ?: "") ? mounts_parse(mounts) : NULL;

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);
        g_autoptr(Workspace) workspace =
            workspaces_find(sandboxes->workspaces, caller, mount_text(mount, "id"), NULL);
        g_autoptr(Rights) rights = workspace ? workspace_rights(workspace, caller) : NULL;

        if (!g_str_equal(mount_text(mount, "key"), caller->actor.key) &&
            (!rights || rights_least(rights) < least))
            return fail(error, ERROR_DENIED,
                        "it holds another key's copy of the workspace '%s', not all of which this "
                        "key may %s",
                        mount_text(mount, "name"), right_names[least]);
    }
    return true;
}

bool mounts_check_caller(Sandboxes *sandboxes, const char *mounts, const char *scope,
                         const Actor *actor, GError **error)
{
    return check_others(sandboxes, mounts, &(Author){.tenant = scope, .actor = *actor}, RIGHT_READ,
                        error);
}

bool sandbox_check_caller(Sandbox *sandbox, const char *scope, const Actor *actor, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return check_others(sandbox->owner, row->mounts, &(Author){.tenant = scope, .actor = *actor},
                        RIGHT_WRITE, error);
}

json_object *mounts_describe(const char *mounts)
{
    json_object *list = mounts_parse(mounts) ?: json_object_new_array();

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);

        json_object_object_del(mount, "id");
        json_object_object_del(mount, "key");
        json_object_object_del(mount, "sandbox");
        json_object_object_del(mount, "version");
    }
    return list;
}

static bool is_within(const char *path, const char *folder)
{
    return g_str_has_prefix(path, folder) && (!path[strlen(folder)] || path[strlen(folder)] == '/');
}

static bool check_place(json_object *planned, const Workspace *workspace, const char *path,
                        GError **error)
{
    if (!path[1] || strlen(path) > MAX_MOUNT_PATH || is_within(path, "/proc") ||
        is_within(path, "/sys") || is_within(path, "/dev"))
        return fail(
            error, ERROR_INVALID,
            "no workspace can be at %.80s: that is the root or the kernel's, or has over %d "
            "bytes",
            path, MAX_MOUNT_PATH);
    for (size_t i = 0; mount_at(planned, i); i++) {
        json_object *other = mount_at(planned, i);

        if (g_str_equal(mount_text(other, "id"), workspace_id(workspace)))
            return fail(error, ERROR_INVALID, "'%s' is named twice", workspace_name(workspace));
        if (is_within(path, mount_text(other, "path")) ||
            is_within(mount_text(other, "path"), path))
            return fail(error, ERROR_INVALID, "'%s' and '%s' overlap at %s: give each its own path",
                        mount_text(other, "name"), workspace_name(workspace), path);
    }
    return true;
}

typedef struct {
    const char *name, *path;
    bool read_only;
} Wish;

static bool plan_one(Sandboxes *sandboxes, const Author *creator, const Wish *wish,
                     json_object *planned, GError **error)
{
    if (*wish->path != '/')
        return fail(error, ERROR_INVALID, "'%.80s' is no absolute path", wish->path);

    g_autoptr(Workspace) workspace =
        workspaces_find(sandboxes->workspaces, creator, wish->name, error);
    g_autofree char *path = g_canonicalize_filename(wish->path + strspn(wish->path, "/") - 1, "/");
    if (!workspace || !check_place(planned, workspace, path, error))
        return false;

    json_object *mount = event_details("id", workspace_id(workspace), "key", creator->actor.key,
                                       "name", workspace_name(workspace), "path", path, NULL);
    message_set_bool(mount, "read_only", wish->read_only);
    json_object_array_add(planned, mount);
    return true;
}

static bool plan_wishes(Sandboxes *sandboxes, const Author *creator, json_object *wishes,
                        json_object *planned, GError **error)
{
    static const Field fields[] = {
        {FIELD("name", TEXT, Wish, name), .required = true},
        {FIELD("path", TEXT, Wish, path)},
        {FIELD("read_only", BOOL, Wish, read_only)},
        {0},
    };

    if (!json_object_is_type(wishes, json_type_array) ||
        json_object_array_length(wishes) > MAX_MOUNTS)
        return fail(error, ERROR_INVALID, "the workspaces must be an array of at most %d",
                    MAX_MOUNTS);
    for (size_t i = 0; i < json_object_array_length(wishes); i++) {
        json_object *asked = json_object_array_get_idx(wishes, i);
        Wish wish = {.path = DEFAULT_MOUNT_PATH};

        if (!json_object_is_type(asked, json_type_object))
            return fail(error, ERROR_INVALID, "each workspace must be an object with a 'name'");
        if (!fields_read(asked, fields, &wish, error) ||
            !plan_one(sandboxes, creator, &wish, planned, error))
            return false;
    }
    return true;
}

static bool is_same_mount(json_object *a, json_object *b)
{
    return g_str_equal(mount_text(a, "id"), mount_text(b, "id")) &&
           g_str_equal(mount_text(a, "path"), mount_text(b, "path")) &&
           message_bool(a, "read_only", false) == message_bool(b, "read_only", false);
}

/* What a snapshot's guest has mounted stays mounted. */
static bool check_covered(json_object *saved, json_object *list, GError **error)
{
    for (size_t i = 0; mount_at(saved, i); i++) {
        json_object *mount = mount_at(saved, i);
        bool is_covered = false;

        for (size_t j = 0; mount_at(list, j); j++)
            is_covered |= is_same_mount(mount, mount_at(list, j));
        if (!is_covered)
            return fail(error, ERROR_CONFLICT,
                        "the snapshot has the workspace '%s' at %s%s, and the sandbox would not",
                        mount_text(mount, "name"), mount_text(mount, "path"),
                        message_bool(mount, "read_only", false) ? ", read-only" : "");
    }
    return true;
}

/* What starts from a snapshot of a branch gets a branch of that: see claims_branch(). */
static void inherit_branches(json_object *saved, json_object *planned)
{
    for (size_t i = 0; mount_at(planned, i); i++) {
        json_object *mount = mount_at(planned, i);
        json_object *source = mount_for(saved, mount_text(mount, "id"));

        if (!message_string(source, "branch", NULL))
            continue;
        message_set_string(mount, "branch", mount_text(source, "branch"));
        message_set_string(mount, "sandbox", mount_text(source, "sandbox"));
        message_set_int(mount, "version", message_int(source, "version", 0));
    }
}

bool mounts_plan(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row, GError **error)
{
    Author creator = {.tenant = spec->tenant, .actor = spec->actor};
    auto_json json_object *saved = mounts_parse(row->mounts);

    if (!saved && !spec->mounts)
        return true;

    auto_json json_object *planned = json_object_new_array();
    if (!check_others(sandboxes, row->mounts, &creator, RIGHT_READ, error) ||
        (spec->mounts && !plan_wishes(sandboxes, &creator, spec->mounts, planned, error)))
        return false;

    json_object *inherited = json_object_array_length(planned) == 0 ? saved : NULL;
    for (size_t i = 0; mount_at(inherited, i); i++) {
        json_object *mount = mount_at(inherited, i);
        Wish wish = {mount_text(mount, "id"), mount_text(mount, "path"),
                     message_bool(mount, "read_only", false)};

        if (!plan_one(sandboxes, &creator, &wish, planned, error))
            return false;
    }
    inherit_branches(saved, planned);
    g_free(row->mounts);
    row->mounts = json_object_array_length(planned) ? g_strdup(message_text(planned, NULL)) : NULL;
    return check_covered(saved, planned, error);
}

bool mounts_check_rollback(Sandboxes *sandboxes, const SandboxRow *row, const char *mounts,
                           GError **error)
{
    auto_json json_object *saved = mounts_parse(mounts);
    auto_json json_object *own = mounts_parse(row->mounts);
    Author holder = {.tenant = row->tenant};

    actor_complete(&holder.actor, mount_text(mount_at(own, 0), "key"), NULL, NULL);
    return check_covered(saved, own, error) &&
           check_others(sandboxes, mounts, &holder, RIGHT_READ, error);
}

Mounts *mounts_new(Sandboxes *sandboxes, const SandboxRow *row)
{
    auto_json json_object *list =
        sandbox_row_is(row, STATE_ENDED) ? NULL : mounts_parse(row->mounts);
    Mounts *mounts = list ? g_new0(Mounts, 1) : NULL;

    if (!mounts)
        return NULL;
    mounts->key = g_strdup(mount_text(mount_at(list, 0), "key"));
    mounts->user = g_strdup(row->user);
    mounts->limit = DEADLINE_NEVER;
    g_mutex_init(&mounts->exchanging);
    g_mutex_init(&mounts->lock);
    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);
        Workspace *workspace = mount_open(sandboxes, mount, NULL);

        if (workspace)
            mounts->each[mounts->count++] =
                (Mount){.workspace = workspace,
                        .path = g_strdup(mount_text(mount, "path")),
                        .read_only = message_bool(mount, "read_only", false)};
    }
    return mounts;
}

void mounts_free(Mounts *mounts)
{
    for (Mount *mount = mounts->each; mount < mounts->each + mounts->count; mount++) {
        workspace_unref(mount->workspace);
        g_clear_pointer(&mount->guest, guest_unref);
        g_clear_error(&mount->unsaved);
        g_clear_error(&mount->stale);
        g_free(mount->path);
    }
    g_clear_pointer(&mounts->joined, guest_unref);
    g_queue_clear_full(&mounts->jobs, (GDestroyNotify)job_free);
    g_queue_clear_full(&mounts->unsaved_jobs, (GDestroyNotify)job_free);
    json_object_put(mounts->notices);
    g_mutex_clear(&mounts->exchanging);
    g_mutex_clear(&mounts->lock);
    g_free(mounts->key);
    g_free(mounts->user);
    g_free(mounts);
}
