/* Routes that prepare the host for a restart. */
#include "daemon/sandbox/drain.h"

#include "daemon/front/api/routes.h"

static bool reply_count(Context *context, const char *member, int64_t count)
{
    json_object *reply = json_object_new_object();

    message_set_int(reply, member, count);
    return request_reply_json(context->request, 200, reply);
}

bool post_drain(Context *context, GError **error)
{
    int64_t count;

    events_emit(context->api->events, (Event){"host.draining", .actor = &context->actor});
    return sandboxes_drain(context->api->sandboxes, &count, error) &&
           reply_count(context, "paused", count);
}

bool delete_drain(Context *context, GError **error)
{
    int64_t count;

    events_emit(context->api->events, (Event){"host.reopened", .actor = &context->actor});
    return sandboxes_undrain(context->api->sandboxes, &count, error) &&
           reply_count(context, "resumed", count);
}
