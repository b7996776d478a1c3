/* Which workspaces a sandbox has, and who may reach them through it. */
#include "daemon/service/mount/list.h"

#include "common/fields.h"
#include "daemon/service/mount/private.h"
#include "daemon/service/workspace/branches.h"

enum {
    MAX_MOUNT_PATH = 200
};

json_object *mount_for(json_object *list, const char *id)
{
    for (size_t i = 0; mount_at(list, i); i++)
        if (g_str_equal(mount_text(mount_at(list, i), "id"), id))
            return mount_at(list, i);
    return NULL;
}

Workspace *mount_open(Workspaces *workspaces, json_object *mount, GError **error)
{
    const char *name = mount_text(mount, "name"), *id = message_string(mount, "branch", NULL);
    g_autoptr(Workspace) workspace =
        workspaces_find(workspaces, &(Author){0}, mount_text(mount, "id"), NULL);
    Workspace *branch = workspace ? workspace_get_branch(workspace, id) : NULL;

    if (!workspace)
        fail(error, ERROR_NOT_FOUND, "the workspace '%s' has been removed", name);
    else if (!branch)
        fail(error, ERROR_NOT_FOUND, "the branch %s of '%s' has been pruned", id, name);
    return branch;
}

/* Whether CALLER may have what another key's copies hold, given that it needs LEAST everywhere. */
static bool check_others(Workspaces *workspaces, const char *mounts, const Author *caller,
                         Right least, GError **error)
{
    auto_json json_object *list = *(caller->tenant ?: "") ? mounts_parse(mounts) : NULL;

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);
        g_autoptr(Workspace) workspace =
            workspaces_find(workspaces, caller, mount_text(mount, "id"), NULL);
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
    return check_others(sandboxes_workspaces(sandboxes), mounts,
                        &(Author){.tenant = scope, .actor = *actor}, RIGHT_READ, error);
}

bool sandbox_check_caller(Sandbox *sandbox, const char *scope, const Actor *actor, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return check_others(sandboxes_workspaces(sandbox_facts(sandbox)->owner), row->mounts,
                        &(Author){.tenant = scope, .actor = *actor}, RIGHT_WRITE, error);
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

Workspace *mounts_open(Sandboxes *sandboxes, const char *mounts, const char *index, bool writes,
                       GError **error)
{
    auto_json json_object *list = mounts_parse(mounts);
    json_object *mount = mount_at(list, g_ascii_strtoull(index, NULL, 10));

    if (!mount)
        fail(error, ERROR_INVALID, "the isolate has no workspace: give it one with --workspace");
    else if (writes && message_bool(mount, "read_only", false))
        fail(error, ERROR_DENIED, "the workspace '%s' is read-only here",
             mount_text(mount, "name"));
    else
        return mount_open(sandboxes_workspaces(sandboxes), mount, error);
    return NULL;
}

char *mounts_first_beyond(const char *mounts, const char *held, bool *is_read_only)
{
    auto_json json_object *list = mounts_parse(mounts);
    auto_json json_object *own = mounts_parse(held);

    for (size_t i = 0; mount_at(list, i); i++) {
        json_object *mount = mount_at(list, i);
        json_object *same = mount_for(own, mount_text(mount, "id"));

        *is_read_only = message_bool(same, "read_only", false);
        if (!same || (*is_read_only && !message_bool(mount, "read_only", false)))
            return g_strdup(mount_text(mount, "name"));
    }
    return NULL;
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
} MountRequest;

static bool plan_one(Workspaces *workspaces, const Author *creator, const MountRequest *asked,
                     json_object *planned, GError **error)
{
    if (*asked->path != '/')
        return fail(error, ERROR_INVALID, "'%.80s' is no absolute path", asked->path);

    g_autoptr(Workspace) workspace = workspaces_find(workspaces, creator, asked->name, error);
    g_autofree char *path =
        g_canonicalize_filename(asked->path + strspn(asked->path, "/") - 1, "/");
    if (!workspace || !check_place(planned, workspace, path, error))
        return false;

    json_object *mount = event_details("id", workspace_id(workspace), "key", creator->actor.key,
                                       "name", workspace_name(workspace), "path", path, NULL);
    message_set_bool(mount, "read_only", asked->read_only);
    json_object_array_add(planned, mount);
    return true;
}

static bool plan_requests(Workspaces *workspaces, const Author *creator, json_object *requests,
                          json_object *planned, GError **error)
{
    static const Field fields[] = {
        {FIELD("name", TEXT, MountRequest, name), .required = true},
        {FIELD("path", TEXT, MountRequest, path)},
        {FIELD("read_only", BOOL, MountRequest, read_only)},
        {0},
    };

    if (!json_object_is_type(requests, json_type_array) ||
        json_object_array_length(requests) > MAX_MOUNTS)
        return fail(error, ERROR_INVALID, "the workspaces must be an array of at most %d",
                    MAX_MOUNTS);
    for (size_t i = 0; i < json_object_array_length(requests); i++) {
        json_object *item = json_object_array_get_idx(requests, i);
        MountRequest asked = {.path = DEFAULT_MOUNT_PATH};

        if (!json_object_is_type(item, json_type_object))
            return fail(error, ERROR_INVALID, "each workspace must be an object with a 'name'");
        if (!fields_read(item, fields, &asked, error) ||
            !plan_one(workspaces, creator, &asked, planned, error))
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

/* What starts from a snapshot of a branch gets a branch of that: see mounts_assign(). */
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

/* The mounts that SPEC asks for or, if it names none, those of a snapshot, which may be NULL. *TEXT
 * stays NULL if there are none. */
static bool plan(Workspaces *workspaces, const SandboxSpec *spec, const char *of_snapshot,
                 char **text, GError **error)
{
    Author creator = {.tenant = spec->tenant, .actor = spec->actor};
    auto_json json_object *saved = mounts_parse(of_snapshot);

    if (!saved && !spec->mounts)
        return true;

    auto_json json_object *planned = json_object_new_array();
    if (!check_others(workspaces, of_snapshot, &creator, RIGHT_READ, error) ||
        (spec->mounts && !plan_requests(workspaces, &creator, spec->mounts, planned, error)))
        return false;

    json_object *inherited = json_object_array_length(planned) == 0 ? saved : NULL;
    for (size_t i = 0; mount_at(inherited, i); i++) {
        json_object *mount = mount_at(inherited, i);
        MountRequest asked = {mount_text(mount, "id"), mount_text(mount, "path"),
                              message_bool(mount, "read_only", false)};

        if (!plan_one(workspaces, &creator, &asked, planned, error))
            return false;
    }
    inherit_branches(saved, planned);
    *text = json_object_array_length(planned) ? g_strdup(message_text(planned, NULL)) : NULL;
    return check_covered(saved, planned, error);
}

bool mounts_prepare(void *service, const SandboxSpec *spec, const SnapshotRow *origin,
                    SandboxRow *row, GError **error)
{
    return plan(((MountService *)service)->workspaces, spec, origin ? origin->mounts : NULL,
                &row->mounts, error);
}

static bool check_included(const char *mounts, const SandboxRow *row, GError **error)
{
    auto_json json_object *wanted = mounts_parse(mounts);
    auto_json json_object *own = mounts_parse(row->mounts);

    for (size_t i = 0; mount_at(wanted, i); i++) {
        json_object *mount = mount_at(wanted, i);
        const char *path = mount_text(mount, "path");

        if (!g_str_equal(mount_text(mount_for(own, mount_text(mount, "id")), "path"), path))
            return fail(error, ERROR_EXISTS,
                        "a sandbox named '%s' exists, and does not have the workspace '%s' at %s",
                        row->name, mount_text(mount, "name"), path);
    }
    return true;
}

/* A caller who asked for a workspace would assume that its work is saved there. */
bool mounts_check_reuse(void *service, const SandboxSpec *spec, Sandbox *sandbox, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    g_autofree char *wanted = NULL;

    return sandbox_check_caller(sandbox, spec->tenant, &spec->actor, error) &&
           plan(((MountService *)service)->workspaces, spec, NULL, &wanted, error) &&
           check_included(wanted, row, error);
}

bool mounts_check_rollback(void *service, const SandboxRow *row, const SnapshotRow *snapshot,
                           GError **error)
{
    auto_json json_object *saved = mounts_parse(snapshot->mounts);
    auto_json json_object *own = mounts_parse(row->mounts);
    Author holder = {.tenant = row->tenant};

    actor_complete(&holder.actor, mount_text(mount_at(own, 0), "key"), NULL, NULL);
    return check_covered(saved, own, error) &&
           check_others(((MountService *)service)->workspaces, snapshot->mounts, &holder,
                        RIGHT_READ, error);
}
