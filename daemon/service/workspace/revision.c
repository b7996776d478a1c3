#include "daemon/service/workspace/revision.h"

#include "common/files.h"
#include "common/quantity.h"
#include "common/scope.h"
#include "common/timestamp.h"
#include "daemon/service/workspace/private.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    REMOVAL_ALLOWANCE = 4 * 1024 * 1024,
    MAX_COMMAND = 2000,
    MAX_CONFLICTS_NOTED = 100,
};

struct Revision {
    View *view;
    WorkspaceLimits limits;
    char *stage;       /* set once something has been stored */
    int64_t room;      /* the tenant's remaining space, once there is a stage */
    GError *no_room;   /* the error to report when that runs out */
    int64_t unchecked; /* bytes staged since the last check of free space */
    int64_t stored, paths, path_bytes;

    bool holds_write_lock;
    Version *base;
    Folder *root;
    int64_t bytes, files, changes;
    json_object *conflicts, *annotations;
};

Revision *revision_new(Workspace *workspace, const Author *author)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    Revision revision = {.view = view_open(workspace, author),
                         .limits = {row->max_bytes, row->max_files},
                         .annotations = json_object_new_object()};

    return g_memdup2(&revision, sizeof revision);
}

static void release_write_lock(Revision *revision)
{
    if (revision->holds_write_lock)
        g_mutex_unlock(&revision->view->workspace->main->write_lock);
    revision->holds_write_lock = false;
}

void revision_free(Revision *revision)
{
    release_write_lock(revision);
    g_clear_pointer(&revision->root, folder_close);
    g_clear_pointer(&revision->base, version_free);
    g_clear_error(&revision->no_room);
    json_object_put(revision->conflicts);
    json_object_put(revision->annotations);
    view_close(revision->view);
    g_free(revision->stage);
    g_free(revision);
}

View *revision_view(Revision *revision)
{
    return revision->view;
}

bool revision_check_right(const Revision *revision, const char *path, GError **error)
{
    const View *view = revision->view;

    if (rights_at(view->rights, path) == RIGHT_WRITE)
        return true;
    workspace_emit(view->workspace, view->author, "workspace.denied",
                   event_details("path", path, NULL));
    return fail(error, ERROR_DENIED, "the key %s may not write %s in '%s'", view->author->actor.key,
                *path ? path : "/", view->workspace->name);
}

static bool fail_files(const Revision *revision, GError **error)
{
    return fail(error, ERROR_QUOTA,
                "'%s' may hold %" PRId64 " files and folders, and this would be more: remove some, "
                "or raise its --max-files",
                revision->view->workspace->name, revision->limits.files);
}

static bool fail_bytes(const Revision *revision, int64_t bytes, GError **error)
{
    g_autofree char *most = quantity_format_size(revision->limits.bytes);
    g_autofree char *asked = quantity_format_size(bytes);

    return fail(error, ERROR_QUOTA,
                "'%s' may hold %s, and this would be at least %s: remove files, or raise its "
                "--max-size",
                revision->view->workspace->name, most, asked);
}

/* A revision may remove as many paths as the largest workspace holds, and add as many as this one
 * may hold. */
bool revision_expect(Revision *revision, const char *path, GError **error)
{
    if ((revision->path_bytes += strlen(path)) > MAX_PATH_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the changed paths are over %d MB long together",
                    MAX_PATH_BYTES >> 20);
    return ++revision->paths <= WORKSPACE_MAX_FILES + revision->limits.files ||
           fail_files(revision, error);
}

/* The first count of a workspace's bytes takes its write lock, so it is done here, before the lock
 * is held. Otherwise two revisions that each ask for the tenant's free space could deadlock. */
static bool prepare_stage(Revision *revision, GError **error)
{
    Workspace *workspace = revision->view->workspace;
    Workspaces *owner = workspace->owner;

    if (revision->stage)
        return true;
    if (!(revision->stage = workspaces_make_scratch(owner, error)))
        return false;
    workspace_stored_bytes(workspace);
    objects_stage_in(revision->view->objects, revision->stage);
    revision->room = owner->free_space(workspace->tenant, revision->view->author->sandbox,
                                       &revision->no_room, owner->context);
    return true;
}

static bool take_room(Revision *revision, int64_t bytes, GError **error)
{
    if ((revision->room -= bytes) >= 0)
        return true;
    g_propagate_error(error, g_error_copy(revision->no_room));
    return false;
}

static bool admit(Revision *revision, int64_t bytes, GError **error)
{
    revision->stored += MIN(bytes, WORKSPACE_MAX_BYTES * 4);
    return (revision->stored <= revision->limits.bytes ||
            fail_bytes(revision, revision->stored, error)) &&
           take_room(revision, bytes, error);
}

static bool check_room(const Revision *revision, int64_t needed, GError **error)
{
    const View *view = revision->view;

    return workspaces_check_room(view->workspace->owner, view->workspace->tenant,
                                 view->author->sandbox, needed, error);
}

typedef struct {
    Revision *revision;
    ByteSource source;
    void *context;
} CheckedSource;

/* Others also use up space while the contents arrive, so it is checked periodically. */
static gssize read_checked(const void **data, void *context, GError **error)
{
    CheckedSource *checked = context;
    Revision *revision = checked->revision;
    gssize length = checked->source(data, checked->context, error);

    if (length < 0 || (revision->unchecked += length ?: BLOCK_SIZE) < SPACE_CHECK_BYTES)
        return length;
    revision->unchecked = 0;
    return check_room(revision, 0, error) ? length : -1;
}

typedef struct {
    int fd;
    char chunk[64 * 1024];
} Spool;

static gssize read_spool(const void **data, void *context, GError **error)
{
    Spool *spool = context;
    gssize count = read(spool->fd, spool->chunk, sizeof spool->chunk);

    if (count < 0)
        fail_errno(error, "cannot read an upload back");
    *data = spool->chunk;
    return count;
}

/* git hashes a blob's size before its bytes, so contents of unknown size are spooled first. */
static bool store_unsized(Revision *revision, Node *node, ByteSource source, void *context,
                          GError **error)
{
    auto_fd int fd = open(revision->stage, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    g_autofree Spool *spool = g_new(Spool, 1);
    const void *data;
    gssize length;

    if ((spool->fd = fd) < 0)
        return fail_errno(error, "cannot make a file in %s", revision->stage);
    for (node->size = 0; (length = source(&data, context, error)) > 0; node->size += length)
        if (!admit(revision, length, error) || !files_write_at(fd, data, length, node->size, error))
            return false;
    return length == 0 && objects_write_blob(revision->view->objects, node->size, read_spool, spool,
                                             &node->id, error);
}

bool revision_store(Revision *revision, Node *node, ByteSource source, void *context,
                    GError **error)
{
    CheckedSource checked = {revision, source, context};

    if (!prepare_stage(revision, error) || !take_room(revision, BLOCK_SIZE, error))
        return false;
    if (node->size < 0)
        return store_unsized(revision, node, read_checked, &checked, error);
    return admit(revision, node->size, error) &&
           objects_write_blob(revision->view->objects, node->size, read_checked, &checked,
                              &node->id, error);
}

/* Grants that have changed since the revision was opened apply from here on. */
const Version *revision_begin(Revision *revision, GError **error)
{
    View *view = revision->view;
    Workspace *workspace = view->workspace;

    if (!prepare_stage(revision, error))
        return NULL;
    g_mutex_lock(&workspace->main->write_lock);
    revision->holds_write_lock = true;
    view->newest = workspace->newest;
    view->grant_changes = workspace->main->grant_changes;
    rights_free(view->rights);
    view->rights = workspace_rights(workspace, view->author);
    if (!workspace_check_exists(workspace, error) ||
        !(revision->base = view_version(view, VERSION_NEWEST, error)))
        return NULL;
    revision->root = folder_open(view->objects, &revision->base->root);
    revision->bytes = revision->base->bytes;
    revision->files = revision->base->files;
    return revision->base;
}

Folder *revision_root(Revision *revision)
{
    return revision->root;
}

Node revision_get(Revision *revision, const char *path)
{
    return *path ? folder_get(revision->root, path) : revision->base->root;
}

bool revision_holds_anything(Revision *revision, const char *path)
{
    return folder_holds_anything(revision->root, path);
}

/* Returns the nearest ancestor of PATH that exists. */
static Node find_nearest(Revision *revision, const char *path, size_t *length)
{
    g_autofree char *above = g_strdup(path);
    Node node = {0};

    while (node.kind == NODE_NONE) {
        *(strrchr(above, '/') ?: above) = '\0';
        node = revision_get(revision, above);
    }
    *length = strlen(above);
    return node;
}

size_t revision_find_file_ancestor(Revision *revision, const char *path)
{
    size_t length;

    return find_nearest(revision, path, &length).kind == NODE_FOLDER ? 0 : length;
}

static bool set(Revision *revision, const char *path, const Node *before, Node after,
                GError **error)
{
    revision->files += (after.kind != NODE_NONE) - (before->kind != NODE_NONE);
    revision->bytes += after.size - before->size;
    revision->changes++;
    folder_set(revision->root, path, after);
    if (before->kind != NODE_NONE)
        return true;
    return (revision->files <= revision->limits.files || fail_files(revision, error)) &&
           take_room(revision, after.kind == NODE_FOLDER ? BLOCK_SIZE : 0, error);
}

static bool make_parents(Revision *revision, const char *path, GError **error)
{
    size_t length;

    if (find_nearest(revision, path, &length).kind != NODE_FOLDER)
        return fail(error, ERROR_CONFLICT, "cannot write %s: %.*s is not a directory", path,
                    (int)length, path);
    for (const char *slash = path + length; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *parent = g_strndup(path, slash - path);

        if (!set(revision, parent, &(Node){0}, node_new(NODE_FOLDER), error))
            return false;
    }
    return true;
}

bool revision_put(Revision *revision, const char *path, Node node, GError **error)
{
    Node before = revision_get(revision, path);

    if (!*path)
        return fail(error, ERROR_INVALID, "the workspace's own directory cannot be changed");
    if (!revision_check_right(revision, path, error))
        return false;
    if (node_equal(&before, &node))
        return true;
    if (node.kind != NODE_FOLDER && revision_holds_anything(revision, path))
        return node.kind == NODE_NONE ||
               fail(error, ERROR_CONFLICT, "cannot write %s: it is a directory", path);
    return make_parents(revision, path, error) && set(revision, path, &before, node, error);
}

/* A folder that may not be written exists only to hold writable paths, and is created and removed
 * with them. */
static bool apply(Revision *revision, const GPtrArray *differences, guint at, GError **error)
{
    const Difference *difference = differences->pdata[at];
    const char *path = difference->name;

    if (difference_has_children(differences, at) &&
        rights_at(revision->view->rights, path) != RIGHT_WRITE)
        return true;
    return revision_put(revision, path, difference->after, error);
}

bool revision_apply(Revision *revision, const GPtrArray *differences, GError **error)
{
    for (guint i = differences->len; i-- > 0;)
        if (((Difference *)differences->pdata[i])->after.kind == NODE_NONE &&
            !apply(revision, differences, i, error))
            return false;
    for (guint i = 0; i < differences->len; i++)
        if (((Difference *)differences->pdata[i])->after.kind != NODE_NONE &&
            !apply(revision, differences, i, error))
            return false;
    return true;
}

void revision_note_conflict(Revision *revision, const char *path, const char *copy)
{
    revision->conflicts = revision->conflicts ?: json_object_new_array();
    if (json_object_array_length(revision->conflicts) < MAX_CONFLICTS_NOTED)
        json_object_array_add(revision->conflicts, event_details("path", path, "copy", copy, NULL));
}

void revision_annotate(Revision *revision, const char *member, json_object *value)
{
    json_object_object_add(revision->annotations, member, value);
}

static void set_command(json_object *object, const char *command)
{
    g_autofree char *start = command ? g_strndup(command, MAX_COMMAND) : NULL;

    message_set_string(object, "command", start);
}

static void add_candidates(json_object *record, json_object *candidates)
{
    json_object *copy = NULL;

    json_object_deep_copy(candidates, &copy, NULL);
    for (size_t i = 0; i < json_object_array_length(copy); i++) {
        json_object *candidate = json_object_array_get_idx(copy, i);

        set_command(candidate, message_string(candidate, "command", NULL));
    }
    json_object_object_add(record, "candidates", copy);
}

static json_object *make_record(const Revision *revision, const char *cause, int64_t time_ms)
{
    const Author *author = revision->view->author;
    json_object *record =
        event_details("cause", cause, "tenant", *(author->tenant ?: "") ? author->tenant : NULL,
                      "sandbox", author->sandbox, NULL);

    set_command(record, author->command);
    if (author->candidates)
        add_candidates(record, author->candidates);
    actor_describe(&author->actor, record);
    message_set_int(record, "time_ms", time_ms);
    message_set_int(record, "bytes", revision->bytes);
    message_set_int(record, "files", revision->files);
    if (revision->conflicts)
        json_object_object_add(record, "conflicts", json_object_get(revision->conflicts));
    json_object_object_foreach (revision->annotations, member, value)
        json_object_object_add(record, member, json_object_get(value));
    return record;
}

/* A workspace that is over its quota may still remove files. It may then exceed the quota by a
 * small allowance, or by as much as the removal frees. */
static int64_t quota_tolerance(const Revision *revision)
{
    if (revision->files >= revision->base->files)
        return 0;
    return MAX(REMOVAL_ALLOWANCE, revision->base->bytes - revision->bytes);
}

/* The staged bytes are counted before the space is checked, so that concurrent revisions see each
 * other. */
static bool publish(Revision *revision, GError **error)
{
    Workspace *workspace = revision->view->workspace;
    Objects *objects = revision->view->objects;
    int64_t staged = objects_staged_bytes(objects), added = 0;

    workspace->main->stored_bytes += staged;

    bool published = check_room(revision, -quota_tolerance(revision), error) &&
                     objects_publish(objects, &added, error);
    workspace->main->stored_bytes += added - staged;
    return published;
}

static bool write_version(Revision *revision, int64_t number, const char *cause, GError **error)
{
    Workspace *workspace = revision->view->workspace;
    Objects *objects = revision->view->objects;
    int64_t now = now_ms();
    auto_json json_object *record = make_record(revision, cause, now);
    git_oid tree = folder_write(revision->root);
    git_oid commit =
        objects_write_commit(objects, &tree, NULL, "hutch", now, message_text(record, NULL));
    g_autofree char *file = workspace_version_file(workspace, number);
    g_autofree char *line = g_strconcat(git_oid_tostr_s(&commit), "\n", NULL);
    bool needs_folder = workspace->branch.id && number == workspace->branch.start.number + 1;

    return (!needs_folder || branch_make_folder(workspace, error)) && publish(revision, error) &&
           g_file_set_contents_full(file, line, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

/* A workspace that is over its limit may still save changes that do not make it larger. */
static bool check_growth(Revision *revision, GError **error)
{
    return revision->bytes <= MAX(revision->limits.bytes, revision->base->bytes) ||
           fail_bytes(revision, revision->bytes, error);
}

bool revision_write(Revision *revision, const char *cause, GError **error)
{
    View *view = revision->view;
    Workspace *workspace = view->workspace;

    if (!objects_check(view->objects, error))
        return false;
    if (revision->changes == 0 && !revision->conflicts)
        return true;
    if (!check_growth(revision, error) || !write_version(revision, view->newest + 1, cause, error))
        return false;
    g_mutex_lock(&workspace->main->lock);
    workspace->newest = ++view->newest;
    g_mutex_unlock(&workspace->main->lock);

    json_object *details = event_with(NULL, "version", view->newest);
    message_set_string(details, "cause", cause);
    workspace_emit(workspace, view->author, "workspace.saved",
                   event_with(details, "changed", revision->changes));
    return true;
}

int64_t revision_commit(Revision *revision, const char *cause, GError **error)
{
    if (!revision_write(revision, cause, error))
        return -1;
    release_write_lock(revision);
    return revision->view->newest;
}
