#include "daemon/service/workspace/notices.h"

Notices notices_new(Workspace *workspace, const Author *author)
{
    return (Notices){workspace, author, json_object_new_array()};
}

void notices_clear(Notices *notices)
{
    json_object_put(notices->list);
}

void notices_add(const Notice *notice, void *context)
{
    Notices *notices = context;

    json_object_array_add(notices->list,
                          event_details("kind", notice->kind, "workspace",
                                        workspace_name(notices->workspace), "path", notice->path,
                                        "copy", notice->copy, "message", notice->message, NULL));
}

void notices_report(const Notices *notices, json_object *reply)
{
    for (size_t i = 0; i < json_object_array_length(notices->list); i++) {
        json_object *notice = json_object_array_get_idx(notices->list, i);
        bool is_denial = g_str_equal(message_string(notice, "kind", ""), "denied");

        workspace_emit(notices->workspace, notices->author,
                       is_denial ? "workspace.denied" : "workspace.conflicted",
                       event_details("path", message_string(notice, "path", NULL), "copy",
                                     message_string(notice, "copy", NULL), "detail",
                                     message_string(notice, "message", NULL), NULL));
        json_object_array_add(reply, json_object_get(notice));
    }
}
