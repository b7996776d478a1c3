/* The filesystem service: watches, whose events are streamed or else fetched now and then. */
#include "daemon/front/e2b/connect.h"
#include "daemon/front/e2b/entry.h"
#include "daemon/service/watch/watchers.h"

typedef struct {
    WatchSpec spec;
    bool on_network_mounts; /* which are watched like any other */
    const char *id;
} Parameters;

static const Field watch_fields[] = {
    {FIELD("path", TEXT, Parameters, spec.directory.path), .may_be_empty = true},
    {FIELD("recursive", BOOL, Parameters, spec.recursive)},
    {FIELD("includeEntry", BOOL, Parameters, spec.with_entries)},
    {FIELD("allowNetworkMounts", BOOL, Parameters, on_network_mounts)},
    {0},
};

static const Field watcher_fields[] = {
    {FIELD("watcherId", TEXT, Parameters, id), .required = true},
    {0},
};

static Watch *open_watch(Context *context, GError **error)
{
    Parameters asked = {.spec.directory.path = "."};

    if (!connect_read(context, watch_fields, &asked, error) ||
        !context_begin_session(context, error))
        return NULL;
    asked.spec.directory =
        e2b_file(context, asked.spec.directory.path, request_basic_user(context->request));
    return watch_open(context->session->caller, &asked.spec, error);
}

static json_object *describe(const WatchEvent *event)
{
    g_autofree char *what = g_ascii_strup(event->change->what, -1);
    g_autofree char *type = g_strconcat("EVENT_TYPE_", what, NULL);
    json_object *reply = json_object_new_object();

    message_set_string(reply, "name", event->change->path);
    message_set_string(reply, "type", type);
    if (event->entry)
        json_object_object_add(reply, "entry", entry_info(event->entry));
    return reply;
}

static json_object *next_message(Context *context, Watch *watch, GError **error)
{
    g_auto(WatchEvent) event = {0};

    if (!watch_next(watch, context->session->caller, connect_quiet_until(context), &event, error) ||
        !connect_check_time(context, error))
        return NULL;
    return event.change ? connect_wrap("filesystem", describe(&event))
                        : connect_wrap("keepalive", NULL);
}

bool rpc_watch_dir(Context *context, GError **error)
{
    g_autoptr(Watch) watch = open_watch(context, error);
    json_object *message = watch ? connect_wrap("start", NULL) : NULL;

    while (message && connect_send(context, message, error))
        message = next_message(context, watch, error);
    return false;
}

bool rpc_create_watcher(Context *context, GError **error)
{
    Watch *watch = open_watch(context, error);
    g_autofree char *id =
        watch ? watchers_add(sandbox_watchers(context->sandbox), watch, error) : NULL;

    return id && connect_reply(context, connect_wrap("watcherId", json_object_new_string(id)));
}

bool rpc_get_watcher_events(Context *context, GError **error)
{
    Parameters asked = {0};

    if (!connect_read(context, watcher_fields, &asked, error) ||
        !context_begin_session(context, error))
        return false;

    g_autoptr(GArray) found = watchers_collect(sandbox_watchers(context->sandbox),
                                               context->session->caller, asked.id, error);
    if (!found)
        return false;

    json_object *events = json_object_new_array();
    for (guint i = 0; i < found->len; i++)
        json_object_array_add(events, describe(&g_array_index(found, WatchEvent, i)));
    return connect_reply(context, connect_wrap("events", events));
}

bool rpc_remove_watcher(Context *context, GError **error)
{
    Parameters asked = {0};

    return connect_read(context, watcher_fields, &asked, error) &&
           sandbox_check_has_guest(context->sandbox, error) &&
           watchers_remove(sandbox_watchers(context->sandbox), asked.id, error) &&
           connect_reply(context, NULL);
}
