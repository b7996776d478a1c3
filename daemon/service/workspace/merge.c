#include "daemon/service/workspace/merge-private.h"

enum {
    MAX_UNANSWERED = 1024
};

static char *list_commands(const Author *author)
{
    GString *commands = g_string_new(author->command);

    for (size_t i = 0; author->candidates && i < json_object_array_length(author->candidates); i++)
        g_string_append_printf(
            commands, "\n%s",
            message_string(json_object_array_get_idx(author->candidates, i), "command", ""));
    return g_string_free(commands, FALSE);
}

Merge *merge_new(Workspace *workspace, const Author *author, bool read_only, NoticeSink notify,
                 void *context)
{
    Merge *merge = g_new(Merge, 1);

    merge_init(merge, revision_new(workspace, author), MERGE_PRESENT_WINS);
    merge->commands = list_commands(author);
    merge->read_only = read_only;
    merge->notify = notify;
    merge->context = context;
    merge->id = (int64_t)(arc4random() >> 1) << 32 | arc4random() | 1;
    merge->unanswered = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return merge;
}

void merge_free(Merge *merge)
{
    g_array_unref(merge->unanswered);
    g_clear_pointer(&merge->origin, version_free);
    merge_clear(merge);
    revision_free(merge->revision);
    g_free(merge);
}

int64_t merge_id(const Merge *merge)
{
    return merge->id;
}

static Node node_of(const Delta *delta, NodeKind kind)
{
    Node node = node_new(kind);

    node.mode = kind == NODE_SYMLINK ? node.mode : delta->mode;
    node.size = delta->size;
    node.modified_ns = MAX(delta->modified_ns, 0);
    return node;
}

static bool take_offer(Merge *merge, const Delta *delta, NodeKind kind, ByteSource source,
                       void *context, GError **error)
{
    if (!revision_expect(merge->revision, delta->path, error))
        return false;

    Change *change = merge_add_change(merge, delta->path);
    change->incoming = node_of(delta, kind);
    change->token = delta->token;
    change->is_unchanged = delta->kind == DELTA_HELD;
    change->is_denied = !change->is_unchanged && !merge_may_write(merge, delta->path);
    return (kind != NODE_FILE && kind != NODE_SYMLINK) || change->is_denied ||
           revision_store(merge->revision, &change->incoming, source, context, error);
}

bool merge_take(Merge *merge, const Delta *delta, ByteSource source, void *context, GError **error)
{
    switch (delta->kind) {
    case DELTA_FILE:
        return take_offer(merge, delta, NODE_FILE, source, context, error);
    case DELTA_SYMLINK:
        return take_offer(merge, delta, NODE_SYMLINK, source, context, error);
    case DELTA_FOLDER:
        return take_offer(merge, delta, NODE_FOLDER, source, context, error);
    case DELTA_GONE:
    case DELTA_HELD:
        return take_offer(merge, delta, NODE_NONE, source, context, error);
    case DELTA_UNANSWERED:
        if (merge->unanswered->len < MAX_UNANSWERED)
            g_array_append_val(merge->unanswered, delta->token);
        return true;
    case DELTA_END:
        merge->stamp = delta->token;
        return true;
    default:
        return true;
    }
}

/* Grants may have changed while the offers arrived. An older agent asks about a path by offering
 * its removal with no token, so an offer that equals its token is not a change. */
static void review_offers(Merge *merge)
{
    for (GTreeNode *at = g_tree_node_first(merge->changes); at; at = g_tree_node_next(at)) {
        Change *change = g_tree_node_value(at);
        Node present = revision_get(merge->revision, change->path);

        change->is_denied |= !change->is_unchanged && !merge_may_write(merge, change->path);
        if (present.kind == change->incoming.kind) {
            change->incoming.uid = present.uid;
            change->incoming.gid = present.gid;
        }
        if (merge->unanswered->len == 0 && node_token(&change->incoming) == change->token) {
            change->base = change->incoming;
            change->has_base = change->is_unchanged = true;
        }
    }
}

static bool edit(Merge *merge, GError **error)
{
    merge->origin = view_version_at_stamp(merge->view, merge->stamp);
    review_offers(merge);

    g_autoptr(Units) units = units_new(merge, revision_root(merge->revision));
    g_autoptr(GPtrArray) gathered = merge_gather_units(merge, units, error);
    if (!gathered || (!merge->needs_more && !(merge_find_bases(merge, error) &&
                                              merge_settle_units(merge, gathered, error))))
        return false;
    if (merge->needs_more)
        return fail(error, ERROR_CONFLICT,
                    "the sandbox has not sent the whole of a database or a repository");
    return merge_apply(merge, error);
}

bool merge_commit(Merge *merge, const char *cause, const _Atomic Deadline *limit,
                  json_object *resent, GError **error)
{
    if (g_tree_nnodes(merge->changes) == 0)
        return true;
    merge->limit = limit;
    merge->resent = resent;
    if (!revision_begin(merge->revision, error) || !edit(merge, error))
        return false;

    int64_t before = merge->view->newest;
    merge_attach_receipts(merge);
    if (revision_commit(merge->revision, cause, error) < 0)
        return false;
    merge->has_version = merge->view->newest > before;
    merge_send_notices(merge, merge->notify, merge->context);
    return true;
}

bool merge_needs_more(const Merge *merge)
{
    return merge->needs_more;
}
