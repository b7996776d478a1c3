#include "daemon/service/workspace/merge-private.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

/* Merged files get the current time, so that build tools see them as changed. */
static void add_changes(Merge *merge, const GPtrArray *differences)
{
    int64_t now_ns = g_get_real_time() * 1000;

    for (guint i = 0; i < differences->len; i++) {
        const Difference *difference = differences->pdata[i];
        Change *change = merge_add_change(merge, difference->name);

        change->base = difference->before;
        change->token = node_token(&change->base);
        change->has_base = true;
        change->incoming = difference->after;
        change->incoming.modified_ns = now_ns;
        change->is_denied = !merge_may_write(merge, change->path);
    }
}

bool merge_versions(Revision *revision, const Version *from, const Version *to, MergeMode mode,
                    NoticeSink notify, void *context, GError **error)
{
    g_autoptr(GPtrArray) differences =
        view_compare(revision_view(revision), from, to, "", ANY_DEPTH, error);
    g_auto(Merge) merge;

    merge_init(&merge, revision, mode);
    merge.origin = (Version *)from;
    merge.commands =
        mode == MERGE_UNDO ? NULL : g_strdup(message_string(to->record, "command", NULL));
    if (!differences)
        return false;
    add_changes(&merge, differences);

    g_autoptr(Units) units = units_new(&merge, revision_root(revision));
    g_autoptr(GPtrArray) gathered = merge_gather_units(&merge, units, error);
    if (!gathered || !merge_settle_units(&merge, gathered, error) || !merge_apply(&merge, error))
        return false;
    if (notify)
        merge_send_notices(&merge, notify, context);
    return true;
}

void notices_add(const Notice *notice, void *collected)
{
    json_object_array_add(collected,
                          event_details("kind", notice->kind, "path", notice->path, "copy",
                                        notice->copy, "message", notice->message, NULL));
}

void notices_report(Workspace *workspace, const Author *author, json_object *collected,
                    json_object *reply)
{
    for (size_t i = 0; i < json_object_array_length(collected); i++) {
        json_object *notice = json_object_array_get_idx(collected, i);
        bool is_denial = g_str_equal(message_string(notice, "kind", ""), "denied");

        workspace_emit(workspace, author, is_denial ? "workspace.denied" : "workspace.conflicted",
                       event_details("path", message_string(notice, "path", NULL), "copy",
                                     message_string(notice, "copy", NULL), "detail",
                                     message_string(notice, "message", NULL), NULL));
        message_set_string(notice, "workspace", workspace->name);
        json_object_array_add(reply, json_object_get(notice));
    }
}
