/* Resolves the changes to a unit. One side stays at the unit's path as a whole. */
#include "daemon/service/workspace/merge-private.h"
#include "daemon/service/workspace/names.h"

enum {
    MAX_ASKED_BYTES = 16 * 1024 /* of paths; beyond that, the guest is asked for everything */
};

static bool was_resent(const Merge *merge, const char *path)
{
    for (size_t i = 0; i < json_object_array_length(merge->resent); i++) {
        const char *asked = json_object_get_string(json_object_array_get_idx(merge->resent, i));

        if (!*asked || g_str_equal(asked, path))
            return true;
    }
    return false;
}

/* Asks the guest to resend the whole unit. Returns false if that is impossible or was done
 * already. */
static bool ask_for_all(Merge *merge, const Unit *unit)
{
    size_t length;

    if (!merge->resent || merge->unanswered->len == 0 || was_resent(merge, unit->path))
        return false;
    for (char **root = unit->roots; *root; root++)
        json_object_array_add(merge->resent, json_object_new_string(*root));
    message_text(merge->resent, &length);
    if (length > MAX_ASKED_BYTES) {
        json_object_array_del_idx(merge->resent, 0, json_object_array_length(merge->resent));
        json_object_array_add(merge->resent, json_object_new_string(""));
    }
    return merge->needs_more = true;
}

/* The unit's Changes, in order. */
static GPtrArray *list_members(Merge *merge, const Unit *unit)
{
    GPtrArray *members = g_ptr_array_new();

    for (char **root = unit->roots; *root; root++) {
        g_autofree char *beneath = g_strconcat(*root, "/", NULL);
        Change *change = g_tree_lookup(merge->changes, *root);

        if (change)
            g_ptr_array_add(members, change);
        for (GTreeNode *at = unit->is_folder ? g_tree_lower_bound(merge->changes, beneath) : NULL;
             at && g_str_has_prefix(g_tree_node_key(at), beneath); at = g_tree_node_next(at))
            g_ptr_array_add(members, g_tree_node_value(at));
    }
    return members;
}

static void imply_change(Merge *merge, const Difference *difference)
{
    Change *change = merge_add_change(merge, difference->name);

    change->base = change->incoming = difference->before;
    change->token = node_token(&change->base);
    change->has_base = change->is_unchanged = true;
}

/* Adds the paths of the WANTED units at which only the present side has changed. */
static bool imply_changes(Merge *merge, Units *units, GHashTable *wanted, GError **error)
{
    Version present = {.root = {NODE_FOLDER, .id = folder_write(revision_root(merge->revision))}};
    g_autoptr(GPtrArray) differences =
        view_compare(merge->view, merge->origin, &present, "", ANY_DEPTH, error);

    for (guint i = 0; differences && i < differences->len; i++) {
        const Difference *difference = differences->pdata[i];

        if (!g_tree_lookup(merge->changes, difference->name) &&
            g_hash_table_contains(wanted, units_find(units, difference->name)))
            imply_change(merge, difference);
    }
    return differences;
}

/* Without an origin, the guest must offer each unit whole. An older agent cannot be asked for that,
 * so it is assumed to be up to date wherever it offers nothing. */
static bool complete(Merge *merge, Units *units, const GPtrArray *gathered, GHashTable *wanted,
                     GError **error)
{
    for (guint i = 0; !merge->origin && i < gathered->len; i++)
        ask_for_all(merge, gathered->pdata[i]);
    if (gathered->len == 0 || merge->needs_more || (!merge->origin && merge->unanswered->len == 0))
        return true;
    return imply_changes(merge, units, wanted, error);
}

static void mark_members(Merge *merge, const Unit *unit)
{
    g_autoptr(GPtrArray) members = list_members(merge, unit);

    for (guint i = 0; i < members->len; i++)
        ((Change *)members->pdata[i])->in_unit = true;
}

GPtrArray *merge_gather_units(Merge *merge, Units *units, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) gathered = g_ptr_array_new();

    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        const Change *change = g_tree_node_value(at);
        const Unit *unit =
            change->is_unchanged || change->is_denied ? NULL : units_find(units, change->path);

        if (unit && g_hash_table_add(seen, (void *)unit))
            g_ptr_array_add(gathered, (void *)unit);
    }
    if (!complete(merge, units, gathered, seen, error))
        return NULL;
    for (guint i = 0; i < gathered->len; i++)
        mark_members(merge, gathered->pdata[i]);
    return g_steal_pointer(&gathered);
}

/* How the two sides of a unit compare. */
typedef struct {
    bool is_changed;   /* by the incoming side */
    bool is_contended; /* someone else has changed it too */
    bool is_repeat;    /* the same contents already became a conflict copy */
    bool is_known;     /* the whole incoming side is known */
} UnitStatus;

static UnitStatus assess(Merge *merge, const GPtrArray *members)
{
    UnitStatus status = {.is_known = true};
    bool has_repeat = false, has_fresh_write = false;

    for (guint i = 0; i < members->len; i++) {
        const Change *change = members->pdata[i];
        Node present = revision_get(merge->revision, change->path);
        bool is_idle = change->is_unchanged || change->is_denied;
        bool is_changed =
            !is_idle && !(change->has_base && nodes_alike(&change->incoming, &change->base));

        status.is_changed |= is_changed;
        status.is_contended |=
            !change->has_base || !(change->is_own || nodes_alike(&change->base, &present));
        status.is_known &= change->has_base || !change->is_unchanged;
        has_repeat |= change->is_repeat;
        has_fresh_write |= is_changed && !change->is_repeat && change->incoming.kind != NODE_NONE &&
                           !nodes_alike(&change->incoming, &present);
    }
    status.is_repeat = has_repeat && !has_fresh_write;
    return status;
}

/* Rebases the members on the present side, so that merge_apply() applies them without a
 * conflict. */
static void take_incoming(Merge *merge, const GPtrArray *members)
{
    for (guint i = 0; i < members->len; i++) {
        Change *change = members->pdata[i];

        if ((change->is_unchanged && !change->has_base) || !merge_may_write(merge, change->path))
            continue;
        change->base = revision_get(merge->revision, change->path);
        change->has_base = true;
        change->is_unchanged = change->is_settled = false;
    }
}

static void list_present(Merge *merge, const char *path, Node node, Side side, GPtrArray *files)
{
    if (node.kind != NODE_NONE && (side == SIDE_PRESENT || !g_tree_lookup(merge->changes, path)))
        differences_add(files, path, (Node){0}, node);
    if (node.kind != NODE_FOLDER)
        return;

    g_autoptr(GPtrArray) inside = folder_compare(merge->view->objects, &(Node){0}, &node);
    for (guint i = 0; i < inside->len; i++) {
        const Difference *member = inside->pdata[i];
        g_autofree char *inner = names_join(path, member->name);

        list_present(merge, inner, member->after, side, files);
    }
}

/* Lists all files of the unit on one side, by path. Where there is no change, the sides are the
 * same. Its trees are already written, either as the version's own or by imply_changes(). */
static GPtrArray *list_side(Merge *merge, const Unit *unit, const GPtrArray *members, Side side)
{
    GPtrArray *files = differences_new();

    for (char **root = unit->roots; *root; root++)
        list_present(merge, *root, revision_get(merge->revision, *root), side, files);
    for (guint i = 0; side == SIDE_INCOMING && i < members->len; i++) {
        const Change *change = members->pdata[i];

        if (!change->is_denied && change->incoming.kind != NODE_NONE)
            differences_add(files, change->path, (Node){0}, change->incoming);
    }
    differences_sort(files);
    return files;
}

/* Paths that the key may not write are skipped. They are not its work, and their copies would be
 * refused. */
static bool copy_side(Merge *merge, const Unit *unit, const GPtrArray *files, GError **error)
{
    for (guint i = 0; i < files->len; i++) {
        const Difference *file = files->pdata[i];

        if (merge_may_write(merge, file->name) &&
            !merge_put_conflict_copy(merge, file->name, strlen(unit->path), file->after, error))
            return false;
    }
    return true;
}

static bool settle_conflict(Merge *merge, const Unit *unit, const GPtrArray *members,
                            GError **error)
{
    g_autoptr(GPtrArray) present = list_side(merge, unit, members, SIDE_PRESENT);
    g_autoptr(GPtrArray) incoming = list_side(merge, unit, members, SIDE_INCOMING);

    if (present->len == 0 && incoming->len == 0)
        return true;
    if (merge->mode == MERGE_UNDO || (merge->mode == MERGE_PRESENT_WINS && incoming->len == 0)) {
        merge_report_conflict(merge, unit->path, NULL, "it was changed elsewhere, so it stays");
        return true;
    }
    if (merge->mode == MERGE_PRESENT_WINS && present->len > 0)
        return copy_side(merge, unit, incoming, error);
    if (present->len == 0)
        merge_report_conflict(merge, unit->path, NULL,
                              "it was removed elsewhere, and this change brings it back");
    take_incoming(merge, members);
    return copy_side(merge, unit, present, error);
}

/* A side that was only read is discarded, and so is an incoming side that equals the present
 * one. */
static bool settle(Merge *merge, const Unit *unit, GError **error)
{
    static const struct {
        Side a, b;
        bool takes;
    } agreements[] = {
        {SIDE_INCOMING, SIDE_BASE, false},
        {SIDE_PRESENT, SIDE_BASE, true},
        {SIDE_INCOMING, SIDE_PRESENT, false},
    };
    g_autoptr(GPtrArray) members = list_members(merge, unit);
    UnitStatus status = assess(merge, members);

    for (guint i = 0; i < members->len; i++)
        ((Change *)members->pdata[i])->is_settled = true;
    if (!status.is_changed || status.is_repeat)
        return true;
    if (!status.is_contended) {
        take_incoming(merge, members);
        return true;
    }
    if (!status.is_known && ask_for_all(merge, unit))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(agreements); i++) {
        bool is_same;

        if (!merge_compare_unit(merge, unit, members, agreements[i].a, agreements[i].b, &is_same,
                                error))
            return false;
        if (is_same && agreements[i].takes)
            take_incoming(merge, members);
        if (is_same)
            return true;
    }
    return settle_conflict(merge, unit, members, error);
}

bool merge_settle_units(Merge *merge, const GPtrArray *gathered, GError **error)
{
    for (guint i = 0; i < gathered->len; i++)
        if (!merge_check_time(merge, error) || !settle(merge, gathered->pdata[i], error))
            return false;
    return true;
}
