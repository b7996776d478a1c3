#include "daemon/service/workspace/names.h"
#include "daemon/service/workspace/private.h"

#include <inttypes.h>

enum {
    MAX_LISTED = 100 * 1000,
    MAX_LISTED_BYTES = 32 * 1024 * 1024,
};

View *view_open(Workspace *workspace, const Author *author)
{
    Workspace *main = workspace->main;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&main->lock);

    while (main->pruning)
        g_cond_wait(&main->changed, &main->lock);
    main->views++;

    View view = {
        .workspace = workspace_ref(workspace),
        .author = author,
        .objects = objects_open(workspace->directory),
        .rights = workspace_rights_locked(workspace, author),
        .oldest = workspace->oldest,
        .newest = workspace->newest,
        .grant_changes = main->grant_changes,
    };
    return g_memdup2(&view, sizeof view);
}

void view_close(View *view)
{
    g_autoptr(Workspace) workspace = view->workspace;
    Workspace *main = workspace->main;

    objects_close(view->objects);
    rights_free(view->rights);
    g_free(view);
    g_mutex_lock(&main->lock);
    main->views--;
    g_cond_broadcast(&main->changed);
    g_mutex_unlock(&main->lock);
}

static bool check_exists(const View *view, int64_t number, GError **error)
{
    if (number > view->newest)
        return fail(error, ERROR_NOT_FOUND,
                    "'%s' has no version %" PRId64 ": its newest is %" PRId64,
                    view->workspace->name, number, view->newest);
    return number == 0 || number == view_start(view) || number >= view->oldest ||
           fail(error, ERROR_NOT_FOUND,
                "version %" PRId64 " of '%s' has been pruned: its oldest is %" PRId64, number,
                view->workspace->name, view->oldest);
}

/* A command line or a conflict can reveal a hidden file's contents, or that it exists. */
static void hide_others_work(const View *view, json_object *work)
{
    if (!g_str_equal(message_string(work, "key", ""), view->author->actor.key)) {
        json_object_object_del(work, "command");
        json_object_object_del(work, "conflicts");
    }
}

/* In an operator's workspace, a key learns only the tenant of another tenant's version. */
static void redact(const View *view, json_object *record)
{
    static const char *const private[] = {"command", "key",        "sandbox", "task",
                                          "step",    "candidates", "kept"};
    const char *own = view->author->tenant ?: "";
    bool is_foreign = *own && !g_str_equal(message_string(record, "tenant", own), own);

    for (size_t i = 0; is_foreign && i < G_N_ELEMENTS(private); i++)
        json_object_object_del(record, private[i]);
    if (rights_least(view->rights) != RIGHT_NONE)
        return;
    hide_others_work(view, record);
    for (size_t i = 0; record_candidate(record, i); i++)
        hide_others_work(view, record_candidate(record, i));
}

Version *view_version(View *view, int64_t number, GError **error)
{
    number = number == VERSION_NEWEST ? view->newest : number;
    if (!check_exists(view, number, error))
        return NULL;

    g_autoptr(Version) version = version_load(view->workspace, view->objects, number);
    redact(view, version->record);
    return objects_check(view->objects, error) ? g_steal_pointer(&version) : NULL;
}

Version *view_version_before(View *view, const Version *version, GError **error)
{
    if (version->number > view->oldest)
        return view_version(view, version->number - 1, error);
    return view_version(view, version->number > view_start(view) ? view_start(view) : 0, error);
}

int64_t view_start(const View *view)
{
    return view->workspace->branch.start.number;
}

/* Different grants show different files, so a stamp covers the rules as well as the branch and the
 * version. */
uint64_t view_stamp(const View *view, int64_t number)
{
    return (uint64_t)number << 32 |
           (rights_fingerprint(view->rights) ^ view->workspace->branch.salt);
}

Version *view_version_at_stamp(View *view, uint64_t stamp)
{
    int64_t number = stamp >> 32;
    g_autoptr(Workspace) branch = branches_find_salt(
        view->workspace, view->author, (uint32_t)stamp ^ rights_fingerprint(view->rights));

    return branch && version_exists(branch, number) ? version_load(branch, view->objects, number)
                                                    : NULL;
}

int64_t view_oldest(const View *view)
{
    return view->oldest;
}

bool view_shows(View *view, const char *path, const Node *node)
{
    if (node->kind == NODE_NONE || !*path || rights_at(view->rights, path) != RIGHT_NONE)
        return node->kind != NODE_NONE;
    if (node->kind != NODE_FOLDER || !rights_reach_beneath(view->rights, path))
        return false;

    g_autoptr(GPtrArray) members = folder_compare(view->objects, &(Node){0}, node);
    for (guint i = 0; i < members->len; i++) {
        const Difference *member = members->pdata[i];
        g_autofree char *inner = names_join(path, member->name);

        if (view_shows(view, inner, &member->after))
            return true;
    }
    return false;
}

/* Returns the node even if it is hidden. */
static Node node_at(View *view, const Version *version, const char *path)
{
    if (!version || !*path)
        return version ? version->root : (Node){0};

    g_autoptr(Folder) root = folder_open(view->objects, &version->root);
    return folder_get(root, path);
}

bool view_find(View *view, const Version *version, const char *path, Node *node, GError **error)
{
    *node = node_at(view, version, path);

    bool is_shown = view_shows(view, path, node);
    return objects_check(view->objects, error) &&
           (is_shown || fail(error, ERROR_NOT_FOUND, "version %" PRId64 " of '%s' has no %s",
                             version->number, view->workspace->name, path));
}

bool view_read(View *view, const Node *node, ByteSink sink, void *context, GError **error)
{
    return objects_read_blob(view->objects, &node->id, sink, context, error);
}

bool view_download(View *view, const Version *version, const char *path, ByteSink sink,
                   void *context, GError **error)
{
    Node node;

    if (!view_find(view, version, path, &node, error))
        return false;
    if (node.kind == NODE_FOLDER)
        return fail(error, ERROR_INVALID, "%s is a directory", *path ? path : "/");
    workspace_emit(view->workspace, view->author, "workspace.read",
                   event_with(event_details("path", path, NULL), "version", version->number));
    return view_read(view, &node, sink, context, error);
}

char *view_target(View *view, const Node *symlink, GError **error)
{
    GString *target = objects_load_blob(view->objects, &symlink->id, error);

    return target ? g_string_free(target, FALSE) : NULL;
}

/* A comparison, which stops as soon as it exceeds its limits. */
typedef struct {
    View *view;
    int64_t most, most_bytes; /* of the paths */
    bool counts_on;           /* keep counting after `most`, without storing */
    int64_t count, bytes;
    GPtrArray *found;
} Walk;

static bool note(Walk *walk, const char *path, Node before, Node after, GError **error)
{
    if (++walk->count > walk->most)
        return walk->counts_on ||
               fail(error, ERROR_TOO_LARGE,
                    "there are over %" PRId64 " entries: ask for one path at a time", walk->most);
    if ((walk->bytes += strlen(path)) > walk->most_bytes)
        return fail(error, ERROR_TOO_LARGE,
                    "the paths are over %" PRId64 " MB long together: take one folder at a time",
                    walk->most_bytes >> 20);
    differences_add(walk->found, path, before, after);
    return true;
}

static bool compare_at(Walk *walk, const char *path, Node before, Node after, int depth,
                       GError **error)
{
    before = view_shows(walk->view, path, &before) ? before : (Node){0};
    after = view_shows(walk->view, path, &after) ? after : (Node){0};
    if (*path && !node_equal(&before, &after) && !note(walk, path, before, after, error))
        return false;
    if (depth == 0 || (before.kind != NODE_FOLDER && after.kind != NODE_FOLDER))
        return true;

    g_autoptr(GPtrArray) members = folder_compare(walk->view->objects, &before, &after);
    for (guint i = 0; i < members->len; i++) {
        const Difference *member = members->pdata[i];
        g_autofree char *inner = names_join(path, member->name);

        if (!compare_at(walk, inner, member->before, member->after, depth - 1, error))
            return false;
    }
    return true;
}

static GPtrArray *compare(Walk *walk, const Version *before, const Version *after, const char *path,
                          int depth, GError **error)
{
    View *view = walk->view;
    g_autoptr(GPtrArray) found = walk->found = differences_new();

    if (!compare_at(walk, path, node_at(view, before, path), node_at(view, after, path), depth,
                    error))
        return NULL;
    return objects_check(view->objects, error) ? g_steal_pointer(&found) : NULL;
}

GPtrArray *view_compare(View *view, const Version *before, const Version *after, const char *path,
                        int depth, GError **error)
{
    Walk walk = {view, .most = 2 * WORKSPACE_MAX_FILES, .most_bytes = MAX_PATH_BYTES};

    return compare(&walk, before, after, path, depth, error);
}

GPtrArray *view_changes(View *view, const Version *before, const Version *after, const char *path,
                        int depth, GError **error)
{
    Walk walk = {view, .most = MAX_LISTED, .most_bytes = MAX_LISTED_BYTES};

    return compare(&walk, before, after, path, depth, error);
}

GPtrArray *view_sample(View *view, const Version *before, const Version *after, const char *path,
                       int64_t most, int64_t *count, GError **error)
{
    Walk walk = {view, .most = most, .most_bytes = MAX_PATH_BYTES, .counts_on = true};
    GPtrArray *found = compare(&walk, before, after, path, ANY_DEPTH, error);

    *count = walk.count;
    return found;
}

GPtrArray *view_list(View *view, const Version *version, const char *path, int depth,
                     GError **error)
{
    Node node;
    g_autoptr(GPtrArray) entries = view_find(view, version, path, &node, error)
                                       ? view_changes(view, NULL, version, path, depth, error)
                                       : NULL;

    if (entries && *path && node.kind == NODE_FOLDER)
        g_ptr_array_remove_index(entries, 0);
    return g_steal_pointer(&entries);
}

bool difference_has_children(const GPtrArray *differences, guint at)
{
    const char *path = ((Difference *)differences->pdata[at])->name;
    const Difference *next = at + 1 < differences->len ? differences->pdata[at + 1] : NULL;

    return next && g_str_has_prefix(next->name, path) && next->name[strlen(path)] == '/';
}

const char *difference_verb(const Difference *difference)
{
    if (difference->before.kind == NODE_NONE)
        return "added";
    return difference->after.kind == NODE_NONE ? "deleted" : "modified";
}
