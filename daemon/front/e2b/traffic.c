#include "daemon/front/e2b/traffic.h"

#include "daemon/front/preview/credentials.h"

static const Field fields[] = {
    {FIELD("allowPublicTraffic", BOOL, ExposureSpec, is_public)},
    {FIELD("maskRequestHost", TEXT, ExposureSpec, host), .may_be_empty = true},
    {0},
};

bool traffic_read(E2bContext *context, ExposureSpec *spec, GError **error)
{
    json_object *body = request_json(context->request, NULL);
    json_object *network = message_member(body, "network", json_type_object);
    auto_json json_object *inbound = json_object_new_object();

    /* The other members are about outbound traffic. */
    for (const Field *field = fields; network && field->name; field++)
        json_object_object_add(inbound, field->name,
                               json_object_get(json_object_object_get(network, field->name)));
    *spec = (ExposureSpec){.port = EVERY_PORT, .is_public = context->api->ports_are_public};
    return fields_read(inbound, fields, spec, error) && exposure_spec_check(spec, error);
}

bool traffic_check_absent(json_object *network, GError **error)
{
    for (const Field *field = fields; field->name; field++)
        if (json_object_object_get(network, field->name))
            return fail(
                error, ERROR_UNSUPPORTED,
                "'%s' is set when a sandbox is created: `hutch expose` and `hutch unexpose` "
                "change it later",
                field->name);
    return true;
}

bool traffic_apply(E2bContext *context, Sandbox *sandbox, const ExposureSpec *spec, GError **error)
{
    if (!spec->is_public && !spec->host)
        return true;

    g_autoptr(ExposureRow) row =
        previews_expose(context->api->previews, sandbox, &context->actor, spec, error);
    return row != NULL;
}

bool traffic_inherit(E2bContext *context, const GPtrArray *forks, GError **error)
{
    g_autoptr(GPtrArray) rows = previews_list(context->api->previews, context->sandbox, error);
    const ExposureRow *row = rows ? exposures_find(rows, EVERY_PORT) : NULL;

    for (guint i = 0; row && i < forks->len; i++)
        if (!traffic_apply(context, forks->pdata[i],
                           &(ExposureSpec){EVERY_PORT, row->is_public, row->host}, error))
            return false;
    return rows != NULL;
}

void traffic_describe(const E2bContext *context, Sandbox *sandbox, const TokenRow *access,
                      json_object *description)
{
    g_autoptr(GPtrArray) rows = previews_list(context->api->previews, sandbox, NULL);
    const ExposureRow *row = rows ? exposures_find(rows, EVERY_PORT) : NULL;
    json_object *network = message_member(description, "network", json_type_object)
                               ?: message_add_object(description, "network");
    g_autofree char *domain = previews_domain_for(context->api->previews, context->request);
    g_autofree char *token = credentials_traffic_token(access->token);

    message_set_string(description, "domain", domain);
    message_set_string(description, "trafficAccessToken", token);
    message_set_bool(network, "allowPublicTraffic", row && row->is_public);
    message_set_bool(network, "exposeLocalhostPorts", true);
    message_set_string(network, "maskRequestHost", row ? row->host : NULL);
}
