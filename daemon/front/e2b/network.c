/*
 * In E2B all is allowed that `denyOut` does not name, and `allowOut` makes exceptions to that. Here
 * the "all" is what the operator grants, and `allowOut` adds to it.
 */
#include "daemon/front/e2b/network.h"

#include "daemon/front/e2b/refusals.h"
#include "daemon/front/e2b/traffic.h"
#include "daemon/front/e2b/transforms.h"
#include "daemon/service/network/service.h"
#include "daemon/service/secret/service.h"

#define ALL_TRAFFIC "0.0.0.0/0"

typedef struct {
    json_object *allow, *deny;
    bool has_internet;
    json_object *unread; /* by this file */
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
    {FIELD("allowPublicTraffic", ANY, Options, unread)},
    {FIELD("maskRequestHost", ANY, Options, unread)},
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

static bool lists(json_object *texts, const char *text)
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

        if (!lists(except, text))
            json_object_array_add(
                rules,
                json_object_new_string(g_str_equal(text, ALL_TRAFFIC) ? RULE_INTERNET : text));
    }
}

static Policy *policy_of(const E2bContext *context, const Options *options, GError **error)
{
    auto_json json_object *description = json_object_new_object();
    json_object *allow = message_add_array(description, "allow");

    if (options->has_internet && !lists(options->deny, ALL_TRAFFIC)) {
        egress_list_internet_grant(context->api->egress, e2b_tenant(context), allow);
        translate(options->deny, options->allow, message_add_array(description, "deny"));
    }
    translate(options->allow, NULL, allow);
    return policy_from_json(description, error);
}

Policy *network_policy(const E2bContext *context, json_object *options, bool has_internet,
                       GError **error)
{
    Options read = {.has_internet = has_internet};

    if (options && !json_object_is_type(options, json_type_object)) {
        fail(error, ERROR_INVALID, "'network' must be an object");
        return NULL;
    }
    if (options &&
        !(fields_read(options, option_fields, &read, error) && refusals_check(options, error)))
        return NULL;
    return policy_of(context, &read, error);
}

bool e2b_set_network(E2bContext *context, GError **error)
{
    json_object *body = request_json(context->request, error);
    g_autoptr(Policy) policy = body ? network_policy(context, body, true, error) : NULL;
    auto_json json_object *header_rules = NULL;

    return policy && traffic_check_absent(body, error) &&
           transforms_read(body, &header_rules, error) &&
           sandbox_set_header_rules(context->sandbox, &context->actor, header_rules, error) &&
           sandbox_set_network(context->sandbox, &context->actor, policy, error) &&
           request_reply_empty(context->request, 204);
}

void network_describe(const SandboxRow *row, json_object *reply)
{
    g_autoptr(Policy) policy = policy_from_text(row->network);
    auto_json json_object *rules = policy_to_json(policy);
    json_object *allow = json_object_object_get(rules, "allow");
    json_object *network =
        message_member(reply, "network", json_type_object) ?: message_add_object(reply, "network");

    message_set_bool(reply, "allowInternetAccess", count_of(allow) > 0);
    json_object_object_add(network, "allowOut", json_object_get(allow));
    json_object_object_add(network, "denyOut",
                           json_object_get(json_object_object_get(rules, "deny")));
}
