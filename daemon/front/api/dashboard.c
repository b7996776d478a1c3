/* Routes that let the operator into the dashboard. */
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"

#define HOUR_MS (INT64_C(60) * 60 * 1000)

bool post_dashboard_token(Context *context, GError **error)
{
    static const Field fields[] = {
        {"lifetime_ms", .type = FIELD_INT, .least = 1, .most = 7 * 24 * HOUR_MS},
        {0},
    };
    int64_t lifetime_ms = 8 * HOUR_MS;

    if (!context_read_body(context, fields, &lifetime_ms, error))
        return false;

    int64_t expires_at = now_ms() + lifetime_ms;
    g_autofree char *url = dashboard_issue_url(context->api->dashboard, expires_at, error);
    if (!url)
        return false;
    context_emit(context, "dashboard.opened", event_with(NULL, "lifetime_ms", lifetime_ms));

    json_object *reply = event_details("url", url, NULL);
    timestamp_set(reply, "expires_at", expires_at);
    return context_reply(context, 201, reply);
}

bool delete_dashboard_tokens(Context *context, GError **error G_GNUC_UNUSED)
{
    dashboard_revoke_all(context->api->dashboard);
    context_emit(context, "dashboard.revoked", NULL);
    return context_reply_empty(context);
}
