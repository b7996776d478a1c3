/* The deltas that take a guest's copy to the newest version. */
#include "daemon/service/workspace/merge-private.h"

typedef struct {
    Merge *merge;
    const DeltaSink *sink;
    Units *units;
    GHashTable *by_unit; /* for each unit, its unsent steps in order */
    GError **error;
} Sender;

static const DeltaKind delta_kinds[] = {
    [NODE_NONE] = DELTA_GONE,
    [NODE_FILE] = DELTA_FILE,
    [NODE_SYMLINK] = DELTA_SYMLINK,
    [NODE_FOLDER] = DELTA_FOLDER,
};

static bool send_mark(Sender *sender, DeltaKind kind, const char *path, uint64_t token)
{
    return sender->sink->send(&(Delta){.kind = kind, .token = token, .path = path},
                              sender->sink->context, sender->error);
}

static bool send_step(Sender *sender, const Difference *step)
{
    const DeltaSink *sink = sender->sink;
    const Node *node = &step->after;
    Delta delta = {
        .kind = delta_kinds[node->kind],
        .mode = node->mode,
        .uid = node->uid,
        .gid = node->gid,
        .token = node_token(node),
        .modified_ns = node->modified_ns,
        .size = node->size,
        .path = step->name,
    };

    return sink->send(&delta, sink->context, sender->error) &&
           (delta.size == 0 ||
            view_read(sender->merge->view, node, sink->write, sink->context, sender->error));
}

static bool removes(const Difference *step)
{
    return step->after.kind == NODE_NONE;
}

/* Removals are sent first, each folder after its contents. */
static bool send_in_order(Sender *sender, const GPtrArray *steps, typeof(send_step) *send)
{
    for (guint i = steps->len; i-- > 0;)
        if (removes(steps->pdata[i]) && !send(sender, steps->pdata[i]))
            return false;
    for (guint i = 0; i < steps->len; i++)
        if (!removes(steps->pdata[i]) && !send(sender, steps->pdata[i]))
            return false;
    return true;
}

static bool send_unit(Sender *sender, const Unit *unit, const GPtrArray *steps)
{
    for (char **root = unit->roots; *root; root++)
        if (!send_mark(sender, DELTA_UNIT, *root, 0))
            return false;
    return send_in_order(sender, steps, send_step) && send_mark(sender, DELTA_UNIT_END, NULL, 0);
}

/* A unit is sent at the position of its first write, so that its parent folder exists. */
static bool send_step_or_unit(Sender *sender, const Difference *step)
{
    const Unit *unit = units_find(sender->units, step->name);
    const GPtrArray *steps = g_hash_table_lookup(sender->by_unit, unit);

    if (!unit)
        return send_step(sender, step);
    return !steps || step != steps->pdata[0] || send_unit(sender, unit, steps);
}

/* Groups the steps by unit, and moves to the front the step at whose position the unit is sent. */
static void group_by_unit(Sender *sender, const GPtrArray *steps)
{
    for (guint i = 0; i < steps->len; i++) {
        const Unit *unit = units_find(sender->units, ((Difference *)steps->pdata[i])->name);
        GPtrArray *group = g_hash_table_lookup(sender->by_unit, unit);

        if (!unit)
            continue;
        if (!group)
            g_hash_table_insert(sender->by_unit, (void *)unit, group = g_ptr_array_new());

        bool leads = group->len > 0 && removes(group->pdata[0]) && !removes(steps->pdata[i]);
        g_ptr_array_insert(group, leads ? 0 : -1, steps->pdata[i]);
    }
}

/* Returns the token of the guest's present contents if a later merge can find them, and otherwise
 * the token that the guest sent. */
static uint64_t next_base_token(const Merge *merge, const Change *change, const Node *result)
{
    if (change->is_denied || change->is_unchanged)
        return change->token;
    if (merge->has_version || change->is_repeat || node_equal(&change->incoming, result))
        return node_token(&change->incoming);
    return change->has_base && !node_equal(&change->base, result) ? node_token(&change->base)
                                                                  : change->token;
}

/* A guest may be unable to apply a step, because the file is open or has changed again. It must not
 * be left with a token that is older than its last offer. */
static bool answer(Sender *sender, const Change *change, Node result, GPtrArray *steps)
{
    uint64_t token = next_base_token(sender->merge, change, &result);
    bool is_there = change->is_unchanged ? token == node_token(&result)
                                         : node_equal(&change->incoming, &result);
    bool is_kept = is_there && !change->is_denied && result.kind != NODE_NONE;

    if (!is_kept)
        differences_add(steps, change->path, (Node){0}, result);
    return (!is_kept && token == change->token) ||
           send_mark(sender, DELTA_KEPT, change->path, token);
}

static bool send_all(Sender *sender, const Version *newest, const GPtrArray *news)
{
    Merge *merge = sender->merge;
    g_autoptr(Folder) root = folder_open(merge->view->objects, &newest->root);
    g_autoptr(Units) units = sender->units = units_new(merge, root);
    g_autoptr(GPtrArray) steps = differences_new();

    for (guint i = 0; i < news->len; i++) {
        const Difference *difference = news->pdata[i];

        if (!g_tree_lookup(merge->changes, difference->name))
            differences_add(steps, difference->name, (Node){0}, difference->after);
    }
    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        const Change *change = g_tree_node_value(at);
        Node node = folder_get(root, change->path);

        node = view_shows(merge->view, change->path, &node) ? node : (Node){0};
        if (!objects_check(merge->view->objects, sender->error) ||
            !answer(sender, change, node, steps))
            return false;
    }
    differences_sort(steps);
    if (merge->unanswered->len == 0)
        return send_in_order(sender, steps, send_step);
    group_by_unit(sender, steps);
    return objects_check(merge->view->objects, sender->error) &&
           send_in_order(sender, steps, send_step_or_unit);
}

bool merge_catch_up(Merge *merge, const DeltaSink *sink, CatchUpResult *catch_up, GError **error)
{
    View *view = merge->view;
    g_autoptr(GHashTable) by_unit =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Sender sender = {merge, sink, .by_unit = by_unit, .error = error};
    const Version *origin = merge->origin =
        merge->origin ?: view_version_at_stamp(view, merge->stamp);
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, error);
    g_autoptr(GPtrArray) news =
        newest ? view_compare(view, origin, newest, "", ANY_DEPTH, error) : NULL;

    if (!news)
        return false;
    *catch_up = (CatchUpResult){newest->number, view_stamp(view, newest->number),
                                state_of(view->newest, view->grant_changes)};
    return (origin || send_mark(&sender, DELTA_WHOLE, NULL, 0)) && send_all(&sender, newest, news);
}
