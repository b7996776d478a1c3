/*
 * Finds the base of each of a guest's changes by searching back through the versions.
 *
 * A version that an exchange made has an attachment, labelled with the exchange's id. It holds
 * receipts: a receipt is what the guest offered for a path where the version stores something else.
 * A guest that could not take the merged file, for example because a program keeps it open,
 * continues from what it offered.
 */
#include "daemon/service/workspace/merge-private.h"

enum {
    MAX_VERSIONS_SEARCHED = 10 * 1000,
    MAX_SEARCHING_MS = 20 * 1000, /* while other writers wait */
};

typedef struct {
    Merge *merge;
    GHashTable *wanted;     /* the changes that lack a base, by path */
    GHashTable *by_receipt; /* those changes, and all that are in units */
} Search;

static char *receipt_name(const Change *change)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, change->path, -1);
}

void merge_attach_receipts(Merge *merge)
{
    g_autoptr(Folder) receipts = folder_open(merge->view->objects, &(Node){0});

    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        const Change *change = g_tree_node_value(at);
        Node result = revision_get(merge->revision, change->path);

        if (change->is_denied || change->is_unchanged || node_equal(&change->incoming, &result) ||
            (change->has_base && node_equal(&change->incoming, &change->base)))
            continue;

        g_autofree char *name = receipt_name(change);
        folder_set(receipts, name, change->incoming);
    }
    folder_attach(revision_root(merge->revision), merge->id, folder_write(receipts));
}

static void set_base(Change *change, Node base, bool is_own)
{
    change->base = base;
    change->has_base = true;
    change->is_own = is_own;
    if (change->is_unchanged)
        change->incoming = base;
}

/* An older agent does not list its unanswered exchanges, so any exchange of its own may be one. */
static bool is_unanswered(const Merge *merge, uint64_t id, bool is_own)
{
    for (guint i = 0; i < merge->unanswered->len; i++)
        if (g_array_index(merge->unanswered, uint64_t, i) == id)
            return true;
    return merge->unanswered->len == 0 && is_own;
}

/* Another sandbox's receipt may come from a fork's parent, or have the same token by chance. So it
 * is used only if the search finds nothing better. */
static void search_receipts(Search *search, const Node *attached, bool unanswered, bool is_own)
{
    g_autoptr(GPtrArray) receipts =
        folder_compare(search->merge->view->objects, &(Node){0}, attached);

    for (guint i = 0; i < receipts->len; i++) {
        const Difference *receipt = receipts->pdata[i];
        Change *change = g_hash_table_lookup(search->by_receipt, receipt->name);

        if (!change)
            continue;
        change->is_repeat |=
            unanswered && change->in_unit && nodes_alike(&receipt->after, &change->incoming);
        if (!g_hash_table_contains(search->wanted, change->path) ||
            !(unanswered || node_token(&receipt->after) == change->token))
            continue;
        set_base(change, receipt->after, false);
        if (unanswered || is_own)
            g_hash_table_remove(search->wanted, change->path);
    }
}

static void search_changes(Search *search, const GPtrArray *differences, bool unanswered,
                           bool is_own)
{
    for (guint i = 0; i < differences->len; i++) {
        const Difference *difference = differences->pdata[i];
        Change *change = g_hash_table_lookup(search->wanted, difference->name);

        if (!change)
            continue;
        change->is_own &= is_own;
        if (unanswered && !change->is_unchanged)
            set_base(change, difference->after, change->is_own);
        else if (node_token(&difference->before) == change->token)
            set_base(change, difference->before, change->is_own);
        else
            continue;
        g_hash_table_remove(search->wanted, difference->name);
    }
}

static bool search_version(Search *search, int64_t number, GError **error)
{
    View *view = search->merge->view;
    g_autoptr(Version) version = version_load(view->workspace, view->objects, number);
    bool is_own =
        view->author->sandbox &&
        g_str_equal(message_string(version->record, "sandbox", ""), view->author->sandbox);
    Node attached;
    uint64_t id = folder_attachment(view->objects, &version->root, &attached);
    bool unanswered = id && is_unanswered(search->merge, id, is_own);

    if (id)
        search_receipts(search, &attached, unanswered, is_own);
    if (number == view->oldest && number - 1 != view_start(view))
        return true;

    g_autoptr(Version) before = version_load(view->workspace, view->objects, number - 1);
    g_autoptr(GPtrArray) differences = view_compare(view, before, version, "", ANY_DEPTH, error);
    if (differences)
        search_changes(search, differences, unanswered, is_own);
    return differences;
}

/* A base that is no longer in the history may still be in the version that the guest's copy is
 * based on. */
static void search_origin(Search *search)
{
    const Merge *merge = search->merge;
    g_autoptr(Folder) origin =
        folder_open(merge->view->objects, merge->origin ? &merge->origin->root : &(Node){0});
    GHashTableIter next;
    Change *change;

    g_hash_table_iter_init(&next, search->wanted);
    while (g_hash_table_iter_next(&next, NULL, (void **)&change)) {
        Node node = change->token ? folder_get(origin, change->path) : (Node){0};

        change->is_own = false;
        if (node_token(&node) == change->token)
            set_base(change, node, false);
        else if (node_token(&change->incoming) == change->token)
            set_base(change, change->incoming, false);
    }
}

static void list_wanted(Search *search)
{
    Merge *merge = search->merge;

    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        Change *change = g_tree_node_value(at);
        Node present = revision_get(merge->revision, change->path);

        if (node_token(&present) == change->token) {
            set_base(change, present, false);
        } else if (change->in_unit || !(change->is_unchanged || change->is_denied)) {
            change->has_base = false;
            change->is_own = true;
            g_hash_table_insert(search->wanted, change->path, change);
        }
        if (change->in_unit || !change->has_base)
            g_hash_table_insert(search->by_receipt, receipt_name(change), change);
    }
}

bool merge_find_bases(Merge *merge, GError **error)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_receipt = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {merge, wanted, by_receipt};
    Deadline deadline = deadline_after(MAX_SEARCHING_MS);
    const View *view = merge->view;
    int64_t last =
        MAX(MAX(view->oldest, view_start(view) + 1), view->newest - MAX_VERSIONS_SEARCHED);

    list_wanted(&search);
    for (int64_t number = view->newest; number >= last && g_hash_table_size(wanted); number--) {
        if (!merge_check_time(merge, error) || !search_version(&search, number, error))
            return false;
        /* On a timeout, the remaining changes get no base and become conflicts. A base that is too
         * old could append twice. */
        if (deadline_remaining(deadline) == 0)
            return objects_check(view->objects, error);
    }
    search_origin(&search);
    return objects_check(view->objects, error);
}
