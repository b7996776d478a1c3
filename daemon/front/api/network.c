/* Routes for a sandbox's network rules, and for the operator's cap on a tenant's. */
#include "daemon/service/network/service.h"

#include "daemon/front/api/routes.h"

static Policy *read_policy(Context *context, GError **error)
{
    json_object *body = request_json(context->request, error);

    return body ? policy_from_json(body, error) : NULL;
}

bool get_network(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(context->sandbox);
    g_autoptr(Policy) policy = policy_from_text(row->network);

    return context_reply(context, 200, policy_to_json(policy));
}

bool put_network(Context *context, GError **error)
{
    g_autoptr(Policy) policy = read_policy(context, error);

    return policy && sandbox_set_network(context->sandbox, &context->actor, policy, error) &&
           get_network(context, error);
}

typedef struct {
    json_object *add, *remove;
} Changes;

bool patch_network(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("add", ANY, Changes, add)},
        {FIELD("remove", TEXTS, Changes, remove), .may_be_empty = true},
        {0},
    };
    Changes asked = {0};

    if (!context_read_body(context, fields, &asked, error))
        return false;

    g_autoptr(Policy) add = policy_from_json(asked.add, error);
    return add &&
           sandbox_amend_network(context->sandbox, &context->actor, &(Amendment){add, asked.remove},
                                 error) &&
           get_network(context, error);
}

static bool check_tenant(Context *context, GError **error)
{
    g_autoptr(TenantRow) tenant = tenants_find(context->api->tenants, context->segments[0], error);

    return tenant != NULL;
}

bool get_network_cap(Context *context, GError **error)
{
    g_autoptr(Policy) cap = egress_cap(context->api->egress, context->segments[0]);

    return check_tenant(context, error) && context_reply(context, 200, policy_to_json(cap));
}

static bool change_cap(Context *context, Policy *cap, GError **error)
{
    return check_tenant(context, error) &&
           sandboxes_cap_network(context->api->sandboxes, &context->actor, context->segments[0],
                                 cap, error) &&
           get_network_cap(context, error);
}

bool put_network_cap(Context *context, GError **error)
{
    g_autoptr(Policy) cap = read_policy(context, error);

    return cap && change_cap(context, cap, error);
}

bool delete_network_cap(Context *context, GError **error)
{
    return change_cap(context, NULL, error);
}
