/* Applies the change at one path, once its base is known. */
#include "daemon/service/workspace/merge-private.h"

#include <inttypes.h>
#include <limits.h>

enum {
    MAX_NOTICES = 50
};

bool nodes_alike(const Node *a, const Node *b)
{
    Node owned = *a;

    owned.uid = b->uid;
    owned.gid = b->gid;
    return node_equal(&owned, b);
}

static int compare_paths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static void notice_clear(void *argument)
{
    Notice *notice = argument;

    g_free((char *)notice->path);
    g_free((char *)notice->copy);
    g_free((char *)notice->message);
}

void merge_init(Merge *merge, Revision *revision, MergeMode mode)
{
    *merge = (Merge){
        .revision = revision,
        .view = revision_view(revision),
        .mode = mode,
        .compare_deadline = DEADLINE_NEVER,
        .changes = g_tree_new_full(compare_paths, NULL, g_free, g_free),
        .copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .last_attempt = 1,
        .notices = g_array_new(FALSE, FALSE, sizeof(Notice)),
    };
    g_array_set_clear_func(merge->notices, notice_clear);
}

void merge_clear(Merge *merge)
{
    g_free(merge->commands);
    g_array_unref(merge->notices);
    g_hash_table_unref(merge->copies);
    g_tree_unref(merge->changes);
}

Change *merge_add_change(Merge *merge, const char *path)
{
    Change *change = g_new0(Change, 1);

    change->path = g_strdup(path);
    g_tree_replace(merge->changes, change->path, change);
    return change;
}

bool merge_may_write(const Merge *merge, const char *path)
{
    return !merge->read_only && rights_at(merge->view->rights, path) == RIGHT_WRITE;
}

bool merge_check_time(const Merge *merge, GError **error)
{
    return !merge->limit || deadline_remaining(*merge->limit) != 0 ||
           fail(error, ERROR_TIMED_OUT, "the changes took too long to merge");
}

static void report(Merge *merge, const char *kind, const char *path, const char *copy,
                   const char *what)
{
    if (merge->notices->len >= MAX_NOTICES) {
        merge->omitted_notices++;
        merge->has_omitted_conflict |= g_str_equal(kind, "conflict");
        return;
    }

    Notice notice = {kind, g_strdup(path), g_strdup(copy),
                     g_strconcat(path, ": ", what, copy, NULL)};
    g_array_append_val(merge->notices, notice);
}

void merge_send_notices(Merge *merge, NoticeSink notify, void *context)
{
    g_autofree char *rest =
        g_strdup_printf("and %" PRId64 " more such paths", merge->omitted_notices);

    for (guint i = 0; i < merge->notices->len; i++)
        notify(&g_array_index(merge->notices, Notice, i), context);
    if (merge->omitted_notices)
        notify(&(Notice){merge->has_omitted_conflict ? "conflict" : "denied", .message = rest},
               context);
}

void merge_report_conflict(Merge *merge, const char *path, const char *copy, const char *what)
{
    revision_note_conflict(merge->revision, path, copy);
    report(merge, "conflict", path, copy, what);
}

/* Returns an unused name beside PATH, with room for a side file's suffix. Long names are truncated
 * and may then collide, so no number is tried twice. */
static char *name_copy(Merge *merge, const char *path)
{
    size_t longest = basename(path) - path + NAME_MAX - strlen("-journal");

    for (int attempt = 1;; attempt = ++merge->last_attempt) {
        g_autofree char *mark = g_strdup_printf(attempt > 1 ? "%s%" PRId64 "-%d" : "%s%" PRId64,
                                                CONFLICT_MARK, merge->view->newest + 1, attempt);
        g_autofree char *copy =
            g_strdup_printf("%.*s%s", (int)(longest - strlen(mark)), path, mark);

        if (revision_get(merge->revision, copy).kind == NODE_NONE &&
            !g_tree_lookup(merge->changes, copy))
            return g_steal_pointer(&copy);
    }
}

static bool put_copy(Merge *merge, const char *path, size_t length, Node node, const char *what,
                     GError **error)
{
    g_autofree char *taken = g_strndup(path, length);
    char *copy = g_hash_table_lookup(merge->copies, taken);

    if (!copy) {
        g_hash_table_insert(merge->copies, g_strdup(taken), copy = name_copy(merge, taken));
        merge_report_conflict(merge, taken, copy, what);
    }

    g_autofree char *place = g_strconcat(copy, path + length, NULL);
    if (!delta_path_is_valid(place))
        return fail(error, ERROR_CONFLICT, "%s is in conflict, and too long to be kept twice",
                    path);
    return revision_put(merge->revision, place, node, error);
}

static bool copy_incoming(Merge *merge, const char *path, size_t length, Node node, GError **error)
{
    if (merge->mode != MERGE_UNDO)
        return put_copy(merge, path, length, node,
                        "it was changed elsewhere too. This sandbox's is now ", error);
    merge_report_conflict(merge, path, NULL, "it was changed elsewhere since, so it stays");
    return true;
}

bool merge_put_conflict_copy(Merge *merge, const char *path, size_t length, Node node,
                             GError **error)
{
    size_t file_ancestor = revision_find_file_ancestor(merge->revision, path);

    if (file_ancestor && file_ancestor < length)
        return copy_incoming(merge, path, file_ancestor, node, error);
    if (merge->mode != MERGE_INCOMING_WINS)
        return copy_incoming(merge, path, length, node, error);
    return put_copy(merge, path, length, node, "it was changed elsewhere too. That one is now ",
                    error);
}

static bool take_conflict(Merge *merge, const Change *change, Node present, GError **error)
{
    const char *path = change->path;

    if (merge->mode == MERGE_INCOMING_WINS && present.kind != NODE_FOLDER &&
        change->incoming.kind != NODE_FOLDER)
        return merge_put_conflict_copy(merge, path, strlen(path), present, error) &&
               revision_put(merge->revision, path, change->incoming, error);
    if (change->incoming.kind != NODE_NONE)
        return copy_incoming(merge, path, strlen(path), change->incoming, error);
    merge_report_conflict(merge, path, NULL, "it was changed elsewhere, so it was not removed");
    return true;
}

static bool take_contended(Merge *merge, const Change *change, Node present, GError **error)
{
    bool is_merged = false;
    Node merged;

    if (!change->in_unit && !merge_files(merge, change, present, &merged, &is_merged, error))
        return false;
    if (is_merged)
        return revision_put(merge->revision, change->path, merged, error);
    return nodes_alike(&change->incoming, &present) || take_conflict(merge, change, present, error);
}

static bool is_uncontended(const Change *change, const Node *present)
{
    return change->has_base && (change->is_own || nodes_alike(&change->base, present));
}

static bool take_removal(Merge *merge, const Change *change, GError **error)
{
    Node present = revision_get(merge->revision, change->path);

    if (is_uncontended(change, &present))
        return revision_put(merge->revision, change->path, change->incoming, error);
    return present.kind == NODE_NONE || present.kind == NODE_FOLDER ||
           take_contended(merge, change, present, error);
}

static bool take_write_to_removed(Merge *merge, const Change *change, GError **error)
{
    bool is_quiet = change->incoming.kind == NODE_FOLDER;

    if (merge->mode == MERGE_UNDO)
        return is_quiet || copy_incoming(merge, change->path, 0, change->incoming, error);
    if (!is_quiet)
        merge_report_conflict(merge, change->path, NULL,
                              "it was removed elsewhere, and this change brings it back");
    return revision_put(merge->revision, change->path, change->incoming, error);
}

static bool take_write(Merge *merge, const Change *change, GError **error)
{
    const char *path = change->path;
    Node present = revision_get(merge->revision, path);
    size_t file_ancestor = revision_find_file_ancestor(merge->revision, path);
    bool is_folder = change->incoming.kind == NODE_FOLDER;

    if (file_ancestor)
        return copy_incoming(merge, path, file_ancestor, change->incoming, error);
    if (is_uncontended(change, &present) &&
        (is_folder || !revision_holds_anything(merge->revision, path)))
        return revision_put(merge->revision, path, change->incoming, error);
    if (present.kind == NODE_NONE)
        return take_write_to_removed(merge, change, error);
    return (is_folder && present.kind == NODE_FOLDER) ||
           take_contended(merge, change, present, error);
}

static bool leads_to_allowed_write(Merge *merge, const char *path)
{
    g_autofree char *beneath = g_strconcat(path, "/", NULL);

    for (GTreeNode *at = g_tree_lower_bound(merge->changes, beneath);
         at && g_str_has_prefix(g_tree_node_key(at), beneath); at = g_tree_node_next(at))
        if (!((Change *)g_tree_node_value(at))->is_denied)
            return true;
    return false;
}

/* Two denials are not reported: a folder that was made only to hold writable paths, and the removal
 * of a path that the copy never had. */
static void report_denial(Merge *merge, const Change *change)
{
    NodeKind kind = change->incoming.kind;

    if (!change->token &&
        (kind == NODE_NONE || (kind == NODE_FOLDER && leads_to_allowed_write(merge, change->path))))
        return;
    report(merge, "denied", change->path, NULL,
           merge->read_only ? "the workspace is read-only here, so the change was undone"
                            : "this key may not write it, so the change was undone");
}

static bool is_due(const Change *change)
{
    return !change->is_denied && !change->is_settled && !change->is_unchanged &&
           !(change->has_base && node_equal(&change->incoming, &change->base));
}

bool merge_apply(Merge *merge, GError **error)
{
    for (GTreeNode *at = g_tree_node_last(merge->changes); at; at = g_tree_node_previous(at)) {
        const Change *change = g_tree_node_value(at);

        if (is_due(change) && change->incoming.kind == NODE_NONE &&
            !(merge_check_time(merge, error) && take_removal(merge, change, error)))
            return false;
    }
    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        const Change *change = g_tree_node_value(at);

        if (is_due(change) && change->incoming.kind != NODE_NONE &&
            !(merge_check_time(merge, error) && take_write(merge, change, error)))
            return false;
    }
    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at))
        if (((Change *)g_tree_node_value(at))->is_denied)
            report_denial(merge, g_tree_node_value(at));
    return true;
}
