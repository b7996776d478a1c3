/* Routes that let the operator into the dashboard. */
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"

#define HOUR_MS (INT64_C(60) * 60 * 1000)

typedef struct {
    int64_t lifetime_ms;
} Parameters;

bool post_dashboard_token(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("lifetime_ms", INT, Parameters, lifetime_ms), .least = 1, .most = 7 * 24 * HOUR_MS},
        {0},
    };
    Parameters asked = {.lifetime_ms = 8 * HOUR_MS};

    if (!context_read_body(context, fields, &asked, error))
        return false;

    int64_t expires_at = g_get_real_time() / 1000 + asked.lifetime_ms;
    g_autofree char *url = dashboard_issue_url(context->api->dashboard, expires_at, error);
    if (!url)
        return false;
    context_emit(context, "dashboard.opened", event_with(NULL, "lifetime_ms", asked.lifetime_ms));

    json_object *reply = json_object_new_object();
    message_set_string(reply, "url", url);
    timestamp_set(reply, "expires_at", expires_at);
    return request_reply_json(context->request, 201, reply);
}

bool delete_dashboard_tokens(Context *context, GError **error G_GNUC_UNUSED)
{
    dashboard_revoke_all(context->api->dashboard);
    context_emit(context, "dashboard.revoked", NULL);
    return request_reply_empty(context->request, 204);
}
