#include "daemon/workspace/draft.h"

#include "common/quantity.h"
#include "daemon/store/files.h"
#include "daemon/workspace/private.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    BLOCK_SIZE = 4096, /* the least room that an object takes */
    MAX_PATH_BYTES = 128 * 1024 * 1024,
    MAX_COMMAND = 2000,
    MOST_CONFLICTS_NOTED = 100,
};

struct Draft {
    View *view;
    WorkspaceLimits limits;
    char *stage;     /* once something has been stored */
    int64_t room;    /* that the tenant has left, from then on */
    GError *no_room; /* what to say when that runs out */
    int64_t stored, paths, path_bytes;

    bool has_turn;
    Version *base;
    Folder *root;
    int64_t bytes, files, changes;
    json_object *conflicts;
};

Draft *draft_new(Workspace *workspace, const Author *author)
{
    g_autoptr(WorkspaceRow) row = workspace_copy_row(workspace);
    Draft draft = {.view = view_open(workspace, author),
                   .limits = {row->max_bytes, row->max_files}};

    return g_memdup2(&draft, sizeof draft);
}

static void end_turn(Draft *draft)
{
    if (draft->has_turn)
        g_mutex_unlock(&draft->view->workspace->writing);
    draft->has_turn = false;
}

void draft_free(Draft *draft)
{
    end_turn(draft);
    g_clear_pointer(&draft->root, folder_close);
    g_clear_pointer(&draft->base, version_free);
    g_clear_error(&draft->no_room);
    json_object_put(draft->conflicts);
    view_close(draft->view);
    g_free(draft->stage);
    g_free(draft);
}

View *draft_view(Draft *draft)
{
    return draft->view;
}

bool draft_check_right(const Draft *draft, const char *path, GError **error)
{
    const View *view = draft->view;

    if (rights_at(view->rights, path) == RIGHT_WRITE)
        return true;
    workspace_emit(view->workspace, view->author, "workspace.denied",
                   event_details("path", path, NULL));
    return fail(error, ERROR_DENIED, "the key %s may not write %s in '%s'", view->author->actor.key,
                *path ? path : "/", view->workspace->name);
}

static bool fail_files(const Draft *draft, GError **error)
{
    return fail(error, ERROR_QUOTA,
                "'%s' may hold %" PRId64 " files and folders, and this would be more: remove some, "
                "or raise its --max-files",
                draft->view->workspace->name, draft->limits.files);
}

static bool fail_bytes(const Draft *draft, int64_t bytes, GError **error)
{
    g_autofree char *most = quantity_format_size(draft->limits.bytes);
    g_autofree char *asked = quantity_format_size(bytes);

    return fail(error, ERROR_QUOTA,
                "'%s' may hold %s, and this would be at least %s: remove files, or raise its "
                "--max-size",
                draft->view->workspace->name, most, asked);
}

/* All that the largest workspace holds may go, and as much as this one may hold may come. */
bool draft_expect(Draft *draft, const char *path, GError **error)
{
    if ((draft->path_bytes += strlen(path)) > MAX_PATH_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the changed paths are over %d MB long together",
                    MAX_PATH_BYTES >> 20);
    return ++draft->paths <= WORKSPACE_MAX_FILES + draft->limits.files || fail_files(draft, error);
}

/* Never with the turn: to count a tenant's bytes may take that of any of its workspaces. */
static bool prepare_stage(Draft *draft, GError **error)
{
    Workspace *workspace = draft->view->workspace;
    Workspaces *owner = workspace->owner;

    if (draft->stage)
        return true;
    if (!(draft->stage = workspaces_make_scratch(owner, error)))
        return false;
    objects_stage_in(draft->view->objects, draft->stage);
    draft->room = owner->room_left(workspace->tenant, &draft->no_room, owner->context);
    return true;
}

static bool take_room(Draft *draft, int64_t bytes, GError **error)
{
    if ((draft->room -= bytes) >= 0)
        return true;
    g_propagate_error(error, g_error_copy(draft->no_room));
    return false;
}

static bool admit(Draft *draft, int64_t bytes, GError **error)
{
    draft->stored += MIN(bytes, WORKSPACE_MAX_BYTES * 4);
    return (draft->stored <= draft->limits.bytes || fail_bytes(draft, draft->stored, error)) &&
           take_room(draft, bytes, error);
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

/* git hashes a blob's size before its bytes. */
static bool store_unsized(Draft *draft, Node *node, ByteSource source, void *context,
                          GError **error)
{
    auto_fd int fd = open(draft->stage, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    g_autofree Spool *spool = g_new(Spool, 1);
    const void *data;
    gssize length;

    if ((spool->fd = fd) < 0)
        return fail_errno(error, "cannot make a file in %s", draft->stage);
    for (node->size = 0; (length = source(&data, context, error)) > 0; node->size += length)
        if (!admit(draft, length, error) || !files_write_at(fd, data, length, node->size, error))
            return false;
    return length == 0 && objects_write_blob(draft->view->objects, node->size, read_spool, spool,
                                             &node->id, error);
}

bool draft_store(Draft *draft, Node *node, ByteSource source, void *context, GError **error)
{
    if (!prepare_stage(draft, error) || !take_room(draft, BLOCK_SIZE, error))
        return false;
    if (node->size < 0)
        return store_unsized(draft, node, source, context, error);
    return admit(draft, node->size, error) &&
           objects_write_blob(draft->view->objects, node->size, source, context, &node->id, error);
}

/* Grants that have changed since the draft was opened hold from here on. */
const Version *draft_begin(Draft *draft, GError **error)
{
    View *view = draft->view;
    Workspace *workspace = view->workspace;

    if (!prepare_stage(draft, error))
        return NULL;
    g_mutex_lock(&workspace->writing);
    draft->has_turn = true;
    view->newest = workspace->newest;
    view->regrants = workspace->regrants;
    rights_free(view->rights);
    view->rights = workspace_rights(workspace, view->author);
    if (!workspace_check_kept(workspace, error) ||
        !(draft->base = view_version(view, VERSION_NEWEST, error)))
        return NULL;
    draft->root = folder_open(view->objects, &draft->base->root);
    draft->bytes = draft->base->bytes;
    draft->files = draft->base->files;
    return draft->base;
}

Node draft_get(Draft *draft, const char *path)
{
    return *path ? folder_get(draft->root, path) : draft->base->root;
}

bool draft_holds_anything(Draft *draft, const char *path)
{
    return folder_holds_anything(draft->root, path);
}

/* Climbs from PATH to the nearest path above it at which there is something. */
static Node find_nearest(Draft *draft, const char *path, size_t *length)
{
    g_autofree char *above = g_strdup(path);
    Node node = {0};

    while (node.kind == NODE_NONE) {
        *(strrchr(above, '/') ?: above) = '\0';
        node = draft_get(draft, above);
    }
    *length = strlen(above);
    return node;
}

size_t draft_find_obstacle(Draft *draft, const char *path)
{
    size_t length;

    return find_nearest(draft, path, &length).kind == NODE_FOLDER ? 0 : length;
}

static bool set(Draft *draft, const char *path, const Node *before, Node after, GError **error)
{
    draft->files += (after.kind != NODE_NONE) - (before->kind != NODE_NONE);
    draft->bytes += after.size - before->size;
    draft->changes++;
    folder_set(draft->root, path, after);
    if (before->kind != NODE_NONE)
        return true;
    return (draft->files <= draft->limits.files || fail_files(draft, error)) &&
           take_room(draft, after.kind == NODE_FOLDER ? BLOCK_SIZE : 0, error);
}

static bool make_parents(Draft *draft, const char *path, GError **error)
{
    size_t length;

    if (find_nearest(draft, path, &length).kind != NODE_FOLDER)
        return fail(error, ERROR_CONFLICT, "cannot write %s: %.*s is no directory", path,
                    (int)length, path);
    for (const char *slash = path + length; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *parent = g_strndup(path, slash - path);

        if (!set(draft, parent, &(Node){0}, node_new(NODE_FOLDER), error))
            return false;
    }
    return true;
}

bool draft_put(Draft *draft, const char *path, Node node, GError **error)
{
    Node before = draft_get(draft, path);

    if (!*path)
        return fail(error, ERROR_INVALID, "the workspace's own directory cannot be changed");
    if (!draft_check_right(draft, path, error))
        return false;
    if (node_equal(&before, &node))
        return true;
    if (node.kind != NODE_FOLDER && draft_holds_anything(draft, path))
        return node.kind == NODE_NONE ||
               fail(error, ERROR_CONFLICT, "cannot write %s: it is a directory", path);
    return make_parents(draft, path, error) && set(draft, path, &before, node, error);
}

/* A folder that may not be written is there only to hold what may, and comes and goes with that. */
static bool apply(Draft *draft, const GPtrArray *differences, guint at, GError **error)
{
    const Difference *difference = differences->pdata[at];
    const Difference *next = at + 1 < differences->len ? differences->pdata[at + 1] : NULL;
    const char *path = difference->name;
    bool leads_on = next && g_str_has_prefix(next->name, path) && next->name[strlen(path)] == '/';

    if (leads_on && rights_at(draft->view->rights, path) != RIGHT_WRITE)
        return true;
    return draft_put(draft, path, difference->after, error);
}

bool draft_apply(Draft *draft, const GPtrArray *differences, GError **error)
{
    for (guint i = differences->len; i-- > 0;)
        if (((Difference *)differences->pdata[i])->after.kind == NODE_NONE &&
            !apply(draft, differences, i, error))
            return false;
    for (guint i = 0; i < differences->len; i++)
        if (((Difference *)differences->pdata[i])->after.kind != NODE_NONE &&
            !apply(draft, differences, i, error))
            return false;
    return true;
}

void draft_note_conflict(Draft *draft, const char *path, const char *copy)
{
    draft->conflicts = draft->conflicts ?: json_object_new_array();
    if (json_object_array_length(draft->conflicts) < MOST_CONFLICTS_NOTED)
        json_object_array_add(draft->conflicts, event_details("path", path, "copy", copy, NULL));
}

static json_object *make_record(const Draft *draft, const char *cause, int64_t time_ms)
{
    const Author *author = draft->view->author;
    g_autofree char *command = author->command ? g_strndup(author->command, MAX_COMMAND) : NULL;
    json_object *record =
        event_details("cause", cause, "tenant", *(author->tenant ?: "") ? author->tenant : NULL,
                      "sandbox", author->sandbox, "command", command, NULL);

    actor_describe(&author->actor, record);
    message_set_int(record, "time_ms", time_ms);
    message_set_int(record, "bytes", draft->bytes);
    message_set_int(record, "files", draft->files);
    if (draft->conflicts)
        json_object_object_add(record, "conflicts", json_object_get(draft->conflicts));
    return record;
}

static bool write_version(Draft *draft, int64_t number, const char *cause, GError **error)
{
    Workspace *workspace = draft->view->workspace;
    Objects *objects = draft->view->objects;
    int64_t now = g_get_real_time() / 1000, added = 0;
    auto_json json_object *record = make_record(draft, cause, now);
    git_oid tree = folder_write(draft->root);
    git_oid commit =
        objects_write_commit(objects, &tree, NULL, "hutch", now, message_text(record, NULL));
    g_autofree char *file = workspace_version_file(workspace, number);
    g_autofree char *line = g_strconcat(git_oid_tostr_s(&commit), "\n", NULL);
    bool published = objects_publish(objects, &added, error);

    if (workspace->stored_bytes >= 0)
        workspace->stored_bytes += added;
    return published &&
           g_file_set_contents_full(file, line, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

/* Whoever is over a limit may still save what brings the workspace closer to it. */
static bool check_growth(Draft *draft, GError **error)
{
    if (draft->bytes > MAX(draft->limits.bytes, draft->base->bytes))
        return fail_bytes(draft, draft->bytes, error);
    return draft->files < draft->base->files || take_room(draft, BLOCK_SIZE, error);
}

int64_t draft_commit(Draft *draft, const char *cause, GError **error)
{
    View *view = draft->view;
    Workspace *workspace = view->workspace;

    if (!objects_check(view->objects, error))
        return -1;
    if (draft->changes > 0 || draft->conflicts) {
        if (!check_growth(draft, error) || !write_version(draft, view->newest + 1, cause, error))
            return -1;
        g_mutex_lock(&workspace->lock);
        workspace->newest = ++view->newest;
        g_mutex_unlock(&workspace->lock);

        json_object *details = event_with(NULL, "version", view->newest);
        message_set_string(details, "cause", cause);
        workspace_emit(workspace, view->author, "workspace.saved",
                       event_with(details, "changed", draft->changes));
    }
    end_turn(draft);
    return view->newest;
}
