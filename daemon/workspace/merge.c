#include "daemon/workspace/merge.h"

#include "daemon/workspace/private.h"
#include "daemon/workspace/revision.h"
#include "proto/delta.h"

#include <inttypes.h>
#include <limits.h>

enum {
    MOST_NOTICES = 50
};

typedef struct {
    Node node;
    uint64_t token;
    bool is_denied;
} Offer;

struct Merge {
    Revision *revision;
    View *view;
    bool read_only;
    NoticeSink notify;
    void *context;
    int64_t notices;
    const char *last_kind; /* of those that were too many to tell */
    GTree *offers;         /* by path, so that a folder precedes its contents */
    GHashTable *copies;    /* by the path of a conflict, where this sandbox's side of it went */
    int last_attempt;      /* to name a copy, for any path */
    CatchUp catch_up;
};

static int compare_paths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

Merge *merge_new(Workspace *workspace, const Author *author, bool read_only, NoticeSink notify,
                 void *context)
{
    Merge merge = {
        .revision = revision_new(workspace, author),
        .read_only = read_only,
        .notify = notify,
        .context = context,
        .offers = g_tree_new_full(compare_paths, NULL, g_free, g_free),
        .copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .last_attempt = 1,
        .catch_up.steps = differences_new(),
    };

    merge.view = revision_view(merge.revision);
    return g_memdup2(&merge, sizeof merge);
}

void merge_free(Merge *merge)
{
    g_ptr_array_unref(merge->catch_up.steps);
    g_hash_table_unref(merge->copies);
    g_tree_unref(merge->offers);
    revision_free(merge->revision);
    g_free(merge);
}

View *merge_view(Merge *merge)
{
    return merge->view;
}

static bool may_write(const Merge *merge, const char *path)
{
    return !merge->read_only && rights_at(merge->view->rights, path) == RIGHT_WRITE;
}

bool merge_offer(Merge *merge, const char *path, Node node, uint64_t token, ByteSource source,
                 void *context, GError **error)
{
    Offer offer = {node, token, !may_write(merge, path)};
    bool has_contents = node.kind == NODE_FILE || node.kind == NODE_SYMLINK;

    if (!revision_expect(merge->revision, path, error) ||
        (has_contents && !offer.is_denied &&
         !revision_store(merge->revision, &offer.node, source, context, error)))
        return false;
    g_tree_insert(merge->offers, g_strdup(path), g_memdup2(&offer, sizeof offer));
    return true;
}

static void report(Merge *merge, const char *kind, const char *path, const char *copy,
                   const char *what)
{
    if (merge->notices++ >= MOST_NOTICES) {
        merge->last_kind = kind;
        return;
    }

    g_autofree char *message = g_strconcat(path, ": ", what, copy, NULL);
    merge->notify(&(Notice){kind, path, copy, message}, merge->context);
}

static void report_conflict(Merge *merge, const char *path, const char *copy, const char *what)
{
    revision_note_conflict(merge->revision, path, copy);
    report(merge, "conflict", path, copy, what);
}

/* A free name beside PATH. Long names are cut, and so may be alike: no number is tried twice. */
static char *name_copy(Merge *merge, const char *path)
{
    size_t start = basename(path) - path;

    for (int attempt = 1;; attempt = ++merge->last_attempt) {
        g_autofree char *mark = g_strdup_printf(attempt > 1 ? "%s%" PRId64 "-%d" : "%s%" PRId64,
                                                CONFLICT_MARK, merge->view->newest + 1, attempt);
        g_autofree char *copy =
            g_strdup_printf("%.*s%s", (int)(start + NAME_MAX - strlen(mark)), path, mark);

        if (revision_get(merge->revision, copy).kind == NODE_NONE &&
            !g_tree_lookup(merge->offers, copy))
            return g_steal_pointer(&copy);
    }
}

/* Puts NODE where PATH would be, were its first LENGTH bytes those of a conflict's copy. */
static bool put_aside(Merge *merge, const char *path, size_t length, Node node, GError **error)
{
    g_autofree char *taken = g_strndup(path, length);
    char *copy = g_hash_table_lookup(merge->copies, taken);

    if (!copy) {
        g_hash_table_insert(merge->copies, g_strdup(taken), copy = name_copy(merge, taken));
        report_conflict(merge, taken, copy, "it was changed elsewhere too. This sandbox's is now ");
    }

    g_autofree char *place = g_strconcat(copy, path + length, NULL);
    if (!delta_path_is_valid(place))
        return fail(error, ERROR_CONFLICT, "%s is in conflict, and too long to be kept twice",
                    path);
    return revision_put(merge->revision, place, node, error);
}

static bool take_removal(Merge *merge, const char *path, const Offer *offer, GError **error)
{
    Node present = revision_get(merge->revision, path);

    if (node_token(&present) == offer->token)
        return revision_put(merge->revision, path, offer->node, error);
    if (offer->token && present.kind != NODE_NONE && present.kind != NODE_FOLDER)
        report_conflict(merge, path, NULL, "it was changed elsewhere, so it was not removed");
    return true;
}

static bool take_write(Merge *merge, const char *path, Offer *offer, GError **error)
{
    Node present = revision_get(merge->revision, path), *node = &offer->node;
    size_t obstacle = revision_find_obstacle(merge->revision, path);
    bool is_folder = node->kind == NODE_FOLDER;

    if (present.kind == node->kind) {
        node->uid = present.uid;
        node->gid = present.gid;
    }
    if (node_equal(node, &present) || node_token(node) == offer->token)
        return true;
    if (obstacle)
        return put_aside(merge, path, obstacle, *node, error);
    if (present.kind == NODE_NONE && offer->token && !is_folder)
        report_conflict(merge, path, NULL,
                        "it was removed elsewhere, and this change brings it back");
    if (present.kind == NODE_NONE ||
        (node_token(&present) == offer->token &&
         (is_folder || !revision_holds_anything(merge->revision, path))))
        return revision_put(merge->revision, path, *node, error);
    return (is_folder && present.kind == NODE_FOLDER) ||
           put_aside(merge, path, strlen(path), *node, error);
}

static bool leads_to_allowed_write(Merge *merge, const char *path)
{
    g_autofree char *beneath = g_strconcat(path, "/", NULL);

    for (GTreeNode *at = g_tree_lower_bound(merge->offers, beneath);
         at && g_str_has_prefix(g_tree_node_key(at), beneath); at = g_tree_node_next(at))
        if (!((Offer *)g_tree_node_value(at))->is_denied)
            return true;
    return false;
}

/* A folder that was made only to hold what may be written is no offence, and nor is the removal of
 * what the copy never had. */
static void report_denial(Merge *merge, const char *path, const Offer *offer)
{
    if (!offer->token && (offer->node.kind == NODE_NONE ||
                          (offer->node.kind == NODE_FOLDER && leads_to_allowed_write(merge, path))))
        return;
    report(merge, "denied", path, NULL,
           merge->read_only ? "the workspace is read-only here, so the change was undone"
                            : "this key may not write it, so the change was undone");
}

static bool check_time(Deadline limit, GError **error)
{
    return deadline_remaining(limit) != 0 ||
           fail(error, ERROR_TIMED_OUT, "the changes took too long to merge");
}

static bool take_offers(Merge *merge, const _Atomic Deadline *limit, GError **error)
{
    for (GTreeNode *at = g_tree_node_last(merge->offers); at; at = g_tree_node_previous(at)) {
        Offer *offer = g_tree_node_value(at);

        offer->is_denied |= !may_write(merge, g_tree_node_key(at));
        if (!offer->is_denied && offer->node.kind == NODE_NONE &&
            !(check_time(*limit, error) && take_removal(merge, g_tree_node_key(at), offer, error)))
            return false;
    }
    for (GTreeNode *at = g_tree_node_first(merge->offers); at; at = g_tree_node_next(at)) {
        Offer *offer = g_tree_node_value(at);

        if (!offer->is_denied && offer->node.kind != NODE_NONE &&
            !(check_time(*limit, error) && take_write(merge, g_tree_node_key(at), offer, error)))
            return false;
    }
    for (GTreeNode *at = g_tree_node_first(merge->offers); at; at = g_tree_node_next(at))
        if (((Offer *)g_tree_node_value(at))->is_denied)
            report_denial(merge, g_tree_node_key(at), g_tree_node_value(at));
    return true;
}

bool merge_commit(Merge *merge, const char *cause, const _Atomic Deadline *limit, GError **error)
{
    if (g_tree_nnodes(merge->offers) == 0)
        return true;
    if (!revision_begin(merge->revision, error) || !take_offers(merge, limit, error) ||
        revision_commit(merge->revision, cause, error) < 0)
        return false;
    if (merge->notices > MOST_NOTICES) {
        g_autofree char *message =
            g_strdup_printf("and %" PRId64 " more such paths", merge->notices - MOST_NOTICES);

        merge->notify(&(Notice){merge->last_kind, .message = message}, merge->context);
    }
    return true;
}

/* Other grants show other files, so a stamp names the rules beside the version. */
static uint64_t stamp_of(const View *view, int64_t version)
{
    return (uint64_t)version << 32 | rights_fingerprint(view->rights);
}

static void add_answers(Merge *merge, const Version *newest)
{
    g_autoptr(Folder) root = folder_open(merge->view->objects, &newest->root);

    for (GTreeNode *at = g_tree_node_first(merge->offers); at; at = g_tree_node_next(at)) {
        const char *path = g_tree_node_key(at);
        const Offer *offer = g_tree_node_value(at);
        Node node = folder_get(root, path);

        differences_add(merge->catch_up.steps, path, offer->is_denied ? (Node){0} : offer->node,
                        view_shows(merge->view, path, &node) ? node : (Node){0});
    }
}

const CatchUp *merge_catch_up(Merge *merge, uint64_t stamp, GError **error)
{
    View *view = merge->view;
    CatchUp *catch_up = &merge->catch_up;
    int64_t number = stamp >> 32;
    g_autoptr(Version) base =
        stamp == stamp_of(view, number) ? view_version(view, number, NULL) : NULL;
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, error);
    g_autoptr(GPtrArray) news =
        newest ? view_compare(view, base, newest, "", ANY_DEPTH, error) : NULL;

    if (!news)
        return NULL;
    for (guint i = 0; i < news->len; i++) {
        const Difference *difference = news->pdata[i];

        if (!g_tree_lookup(merge->offers, difference->name))
            differences_add(catch_up->steps, difference->name, (Node){0}, difference->after);
    }
    add_answers(merge, newest);
    differences_sort(catch_up->steps);
    catch_up->version = newest->number;
    catch_up->stamp = stamp_of(view, newest->number);
    catch_up->state = state_of(view->newest, view->regrants);
    catch_up->is_whole = !base;
    return objects_check(view->objects, error) ? catch_up : NULL;
}
