/* Routes for tenants and their keys. */
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"
#include "daemon/sandbox/snapshots.h"

#define QUOTA(member)                                          \
    {                                                          \
        FIELD(#member, INT, Quotas, member), .most = INT32_MAX \
    }

static const Field quota_fields[] = {
    QUOTA(sandboxes),           QUOTA(cpus),         QUOTA(memory_mb), QUOTA(stored_mb),
    QUOTA(requests_per_second), QUOTA(budget_cents), QUOTA(isolates),  {0},
};

static void add_quotas(json_object *object, const Quotas *quotas, int64_t least)
{
    for (const Field *field = quota_fields; field->name; field++) {
        int64_t quota = G_STRUCT_MEMBER(int64_t, quotas, field->offset);

        if (quota >= least)
            message_set_int(object, field->name, quota);
    }
}

static json_object *describe_tenant(Context *context, void *item)
{
    const TenantRow *row = item;
    Usage usage = sandboxes_usage(context->api->sandboxes, row->name);
    json_object *reply = json_object_new_object();

    message_set_string(reply, "name", row->name);
    timestamp_set(reply, "created_at", row->created_at);
    add_quotas(message_add_object(reply, "quotas"), &row->quotas, 1);

    json_object *used = message_add_object(reply, "usage");
    if (meter_prices(context->api->meter))
        message_set_int(used, "budget_cents", meter_spent(context->api->meter, row->name) * 100);
    message_set_int(used, "sandboxes", usage.running.sandboxes);
    message_set_int(used, "isolates", usage.running.guestless);
    message_set_int(used, "paused", usage.paused);
    message_set_int(used, "cpus", usage.running.cpus);
    message_set_int(used, "memory_mb", usage.running.memory_mb);
    message_set_int(used, "stored_mb",
                    (sandboxes_stored_bytes(context->api->sandboxes, row->name) + (1 << 20) - 1) >>
                        20);
    return reply;
}

/* Takes ROW, which is NULL after a failure. */
static bool reply_tenant(Context *context, TenantRow *row)
{
    g_autoptr(TenantRow) owned = row;

    return row && context_reply(context, 200, describe_tenant(context, row));
}

bool get_tenants(Context *context, GError **error)
{
    g_autoptr(GPtrArray) list = tenants_list(context->api->tenants, error);

    return context_reply_list(context, 200, list, describe_tenant);
}

bool get_tenant(Context *context, GError **error)
{
    return reply_tenant(context, tenants_find(context->api->tenants, context->segments[0], error));
}

bool put_tenant(Context *context, GError **error)
{
    Quotas changes = QUOTAS_UNCHANGED;

    if (!context_read_body(context, quota_fields, &changes, error))
        return false;
    if (changes.budget_cents > 0 && !meter_prices(context->api->meter))
        return fail(error, ERROR_CONFLICT,
                    "a budget needs a price table: start hutchd with --prices FILE");

    TenantRow *row = tenants_put(context->api->tenants, context->segments[0], &changes, error);
    if (!row)
        return false;

    json_object *details = event_details("tenant", row->name, NULL);
    add_quotas(details, &changes, 0);
    context_emit(context, "tenant.set", details);
    sandboxes_review_grant(context->api->sandboxes, row->name);
    return reply_tenant(context, row);
}

static bool check_unused(const char *tenant, void *context, GError **error)
{
    const Api *api = context;
    g_autoptr(GPtrArray) live = sandboxes_live(api->sandboxes, tenant);
    g_autoptr(GPtrArray) workers = workers_list(workers_of(api->sandboxes), tenant);
    g_autoptr(GPtrArray) snapshots = snapshots_list(api->sandboxes, tenant, error);

    if (!snapshots)
        return false;
    if (workers->len > 0)
        return fail(error, ERROR_CONFLICT, "the tenant %s has workers: remove them first", tenant);
    if (live->len + snapshots->len > 0)
        return fail(error, ERROR_CONFLICT,
                    "the tenant %s has %u sandboxes and %u snapshots: remove them first", tenant,
                    live->len, snapshots->len);
    if (workspaces_count(sandboxes_workspaces(api->sandboxes), tenant) > 0)
        return fail(error, ERROR_CONFLICT, "the tenant %s has workspaces: remove them first",
                    tenant);
    datasets_collect(api->datasets);
    if (datasets_stored_bytes(api->datasets, tenant) > 0)
        return fail(error, ERROR_CONFLICT, "the tenant %s has datasets: remove them first", tenant);
    api->vm->collect_templates(api->vm, NULL);
    return templates_stored_bytes(api->templates, tenant) == 0 ||
           fail(error, ERROR_CONFLICT, "the tenant %s has templates: remove them first", tenant);
}

bool delete_tenant(Context *context, GError **error)
{
    if (!tenants_remove(context->api->tenants, context->segments[0], check_unused,
                        (void *)context->api, error))
        return false;
    builds_forget_tenant(context->api->builds, context->segments[0]);
    return context_emit(context, "tenant.removed",
                        event_details("tenant", context->segments[0], NULL)) &&
           egress_set_cap(context->api->egress, context->segments[0], NULL, error) &&
           context_reply_empty(context);
}

static json_object *describe_key(Context *context G_GNUC_UNUSED, void *item)
{
    const KeyRow *row = item;
    json_object *reply = json_object_new_object();

    message_set_string(reply, "id", row->id);
    message_set_string(reply, "tenant", row->tenant);
    message_set_string(reply, "label", row->label);
    timestamp_set(reply, "created_at", row->created_at);
    return reply;
}

static bool emit_key(Context *context, const char *type, const KeyRow *row)
{
    return context_emit(
        context, type,
        event_details("id", row->id, "tenant", row->tenant, "label", row->label, NULL));
}

bool post_key(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("tenant", TEXT, KeyRow, tenant), .required = true},
        {FIELD("label", TEXT, KeyRow, label)},
        {0},
    };
    KeyRow asked = {0};
    g_autofree char *key = NULL;

    if (!context_read_body(context, fields, &asked, error))
        return false;

    g_autoptr(KeyRow) row =
        tenants_create_key(context->api->tenants, asked.tenant, asked.label, &key, error);
    if (!row)
        return false;

    json_object *reply = describe_key(context, row);
    emit_key(context, "key.created", row);
    message_set_string(reply, "key", key);
    return context_reply(context, 201, reply);
}

bool get_keys(Context *context, GError **error)
{
    g_autoptr(GPtrArray) list = tenants_list_keys(context->api->tenants, error);

    return context_reply_list(context, 200, list, describe_key);
}

bool delete_key(Context *context, GError **error)
{
    g_autoptr(KeyRow) row = tenants_revoke_key(context->api->tenants, context->segments[0], error);

    return row && emit_key(context, "key.revoked", row) && context_reply_empty(context);
}
