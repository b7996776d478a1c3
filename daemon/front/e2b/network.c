/*
 * In E2B all is allowed that `denyOut` does not name, and `allowOut` makes exceptions to that. Here
 * the "all" is what the operator grants, and `allowOut` adds to it.
 */
#include "daemon/front/e2b/network.h"

#include "daemon/front/e2b/transforms.h"
#include "daemon/front/e2b/unsupported.h"
#include "daemon/service/network/service.h"
#include "daemon/service/secret/service.h"

#define ALL_TRAFFIC "0.0.0.0/0"

typedef struct {
    json_object *allow, *deny;
    bool has_internet;
    ExposureSpec inbound;
    json_object *unread; /* by this table */
} Options;

static const Field option_fields[] = {
    {FIELD("allowOut", TEXTS, Options, allow), .may_be_empty = true},
    {FIELD("denyOut", TEXTS, Options, deny), .may_be_empty = true},
    {FIELD("allow_internet_access", BOOL, Options, has_internet)},
    {FIELD("egressProxy", ANY, Options, unread)},
    {FIELD("httpsPorts", ANY, Options, unread)},
    {FIELD("dnsServers", ANY, Options, unread)},
    {FIELD("exposeLocalhostPorts", ANY, Options, unread)},
    {FIELD("rules", ANY, Options, unread)},
    {FIELD("allowPublicTraffic", BOOL, Options, inbound.is_public)},
    {FIELD("maskRequestHost", TEXT, Options, inbound.host), .may_be_empty = true},
    {0},
};

static size_t count_of(json_object *texts)
{
    return texts ? json_object_array_length(texts) : 0;
}

static const char *text_at(json_object *texts, size_t index)
{
    return json_object_get_string(json_object_array_get_idx(texts, index));
}

static bool contains(json_object *texts, const char *text)
{
    for (size_t i = 0; i < MIN(count_of(texts), POLICY_MAX_RULES); i++)
        if (g_str_equal(text_at(texts, i), text))
            return true;
    return false;
}

/* Appends to RULES those of TEXTS that EXCEPT lacks. */
static void translate(json_object *texts, json_object *except, json_object *rules)
{
    for (size_t i = 0; i < count_of(texts); i++) {
        const char *text = text_at(texts, i);

        if (!contains(except, text))
            json_object_array_add(
                rules,
                json_object_new_string(g_str_equal(text, ALL_TRAFFIC) ? RULE_INTERNET : text));
    }
}

/* Without the internet there are no hosts to deny, but the requests to those of `allowOut` remain.
 */
static void translate_request_rules(json_object *texts, json_object *rules)
{
    for (size_t i = 0; i < count_of(texts); i++) {
        g_autoptr(Policy) alone = policy_allowing(text_at(texts, i), NULL);

        if (!alone || policy_rule_about_traffic(alone))
            json_object_array_add(rules, json_object_new_string(text_at(texts, i)));
    }
}

static Policy *policy_of(const Context *context, const Options *options, GError **error)
{
    auto_json json_object *description = json_object_new_object();
    json_object *allow = message_add_array(description, "allow");

    if (options->has_internet && !contains(options->deny, ALL_TRAFFIC)) {
        egress_list_internet_grant(context->api->egress, context->scope, allow);
        translate(options->deny, options->allow, message_add_array(description, "deny"));
    } else {
        translate_request_rules(options->deny, message_add_array(description, "deny"));
    }
    translate(options->allow, NULL, allow);
    return policy_from_json(description, error);
}

void network_clear(E2bNetwork *network)
{
    g_clear_pointer(&network->policy, policy_unref);
    json_object_put(network->header_rules);
}

bool network_read(const Context *context, json_object *options, bool has_internet,
                  E2bNetwork *network, GError **error)
{
    Options read = {.has_internet = has_internet,
                    .inbound = {.port = EVERY_PORT, .is_public = context->api->ports_are_public}};

    if (options && !json_object_is_type(options, json_type_object))
        return fail(error, ERROR_INVALID, "'network' must be an object");
    if (options && !(fields_read(options, option_fields, &read, error) &&
                     check_options_supported(options, error)))
        return false;
    network->inbound = read.inbound;
    return exposure_spec_check(&read.inbound, error) &&
           (network->policy = policy_of(context, &read, error)) &&
           transforms_read(options, &network->header_rules, error);
}

/* An update would not change an inbound option. */
static bool check_absent(json_object *body, const char *option, GError **error)
{
    return !json_object_object_get(body, option) ||
           fail(error, ERROR_UNSUPPORTED,
                "'%s' is set when a sandbox is created: `hutch expose` and `hutch unexpose` "
                "change it later",
                option);
}

bool e2b_set_network(Context *context, GError **error)
{
    json_object *body = request_json(context->request, error);
    g_auto(E2bNetwork) network = {0};

    return body && check_absent(body, "allowPublicTraffic", error) &&
           check_absent(body, "maskRequestHost", error) &&
           network_read(context, body, true, &network, error) &&
           sandbox_set_header_rules(context->sandbox, &context->actor, network.header_rules,
                                    error) &&
           sandbox_set_network(context->sandbox, &context->actor, network.policy, error) &&
           context_reply_empty(context);
}

bool network_expose(Context *context, Sandbox *sandbox, const ExposureSpec *spec, GError **error)
{
    if (!spec->is_public && !spec->host)
        return true;

    g_autoptr(ExposureRow) row =
        previews_expose(context->api->previews, sandbox, &context->actor, spec, error);
    return row != NULL;
}

bool network_expose_forks(Context *context, const GPtrArray *forks, GError **error)
{
    g_autoptr(GPtrArray) rows = previews_list(context->api->previews, context->sandbox, error);
    const ExposureRow *row = rows ? exposures_find(rows, EVERY_PORT) : NULL;

    for (guint i = 0; row && i < forks->len; i++)
        if (!network_expose(context, forks->pdata[i],
                            &(ExposureSpec){EVERY_PORT, row->is_public, row->host}, error))
            return false;
    return rows != NULL;
}

void network_describe(const Context *context, Sandbox *sandbox, const SandboxRow *row,
                      json_object *reply)
{
    g_autoptr(GPtrArray) exposures = previews_list(context->api->previews, sandbox, NULL);
    const ExposureRow *inbound = exposures ? exposures_find(exposures, EVERY_PORT) : NULL;
    g_autoptr(Policy) policy = policy_from_text(row->network);
    auto_json json_object *rules = policy_to_json(policy);
    json_object *allow = json_object_object_get(rules, "allow");
    json_object *network = message_add_object(reply, "network");

    message_set_bool(reply, "allowInternetAccess", count_of(allow) > 0);
    message_set_bool(network, "allowPublicTraffic", inbound && inbound->is_public);
    message_set_bool(network, "exposeLocalhostPorts", true);
    message_set_string(network, "maskRequestHost", inbound ? inbound->host : NULL);
    json_object_object_add(network, "allowOut", json_object_get(allow));
    json_object_object_add(network, "denyOut",
                           json_object_get(json_object_object_get(rules, "deny")));
}
