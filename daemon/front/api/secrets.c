/* Routes for secrets. None gives out a value or a command. */
#include "daemon/service/secret/secrets.h"
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/http/listener.h"

enum {
    MIN_EXPIRES_MS = 1000,
    MAX_EXPIRES_MS = 24 * 60 * 60 * 1000,
};

static const Field secret_fields[] = {
    {FIELD("value", TEXT, SecretSpec, value)},
    {FIELD("command", TEXT, SecretSpec, command)},
    {FIELD("expires_ms", INT, SecretSpec, expires_ms), .least = MIN_EXPIRES_MS,
     .most = MAX_EXPIRES_MS},
    {FIELD("host", TEXT, SecretSpec, terms.host)},
    {FIELD("header", TEXT, SecretSpec, terms.header)},
    {FIELD("basic_user", TEXT, SecretSpec, terms.basic_user)},
    {FIELD("env", TEXT, SecretSpec, terms.env)},
    {FIELD("methods", TEXTS, SecretSpec, terms.methods)},
    {FIELD("paths", TEXTS, SecretSpec, terms.paths)},
    {0},
};

static json_object *describe(Context *context G_GNUC_UNUSED, void *item)
{
    const SecretRow *row = item;
    json_object *reply = json_object_new_object();
    auto_json json_object *terms = secret_policy_of(row);
    g_autofree char *placeholder = secret_placeholder(row);

    message_set_string(reply, "name", row->name);
    message_set_string(reply, "tenant", *row->tenant ? row->tenant : NULL);
    json_object_object_foreach (terms, member, value)
        json_object_object_add(reply, member, json_object_get(value));
    message_set_string(reply, "placeholder", placeholder);
    message_set_string(reply, "source", row->is_command ? "command" : "value");
    if (row->expires_ms)
        message_set_int(reply, "expires_ms", row->expires_ms);
    message_set_int(reply, "version", row->version);
    timestamp_set(reply, "created_at", row->created_at);
    timestamp_set(reply, "updated_at", row->updated_at);
    return reply;
}

/* Takes ROW, which is NULL after a failure. */
static bool reply_secret(Context *context, SecretRow *row)
{
    g_autoptr(SecretRow) owned = row;

    return row && context_reply(context, 200, describe(context, row));
}

/* The caller, or the tenant that the operator names in the query. */
static const char *read_owner(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD("tenant", TEXT, SecretSpec, tenant)}, {0}};
    SecretSpec asked = {0};

    if (!context_read_query(context, fields, &asked, error))
        return NULL;
    if (!asked.tenant)
        return context->scope ?: "";
    if (context->scope) {
        fail(error, ERROR_DENIED, "only the operator may name a tenant");
        return NULL;
    }

    g_autoptr(TenantRow) tenant = tenants_find(context->api->tenants, asked.tenant, error);
    return tenant ? asked.tenant : NULL;
}

/* The command runs as hutchd's user, which is more than even the members of its group may do. */
static bool check_may_run(const Context *context, GError **error)
{
    return (!context->scope && listener_trusts_peer(request_socket(context->request), -1)) ||
           fail(error, ERROR_DENIED,
                "only root and the daemon's user may give a command, at the management socket");
}

bool put_secret(Context *context, GError **error)
{
    SecretSpec spec = {.tenant = read_owner(context, error), .name = context->segments[0]};

    return spec.tenant && context_read_body(context, secret_fields, &spec, error) &&
           (!spec.command || check_may_run(context, error)) &&
           reply_secret(context, secrets_set(context->api->secrets, &context->actor, &spec, error));
}

bool get_secrets(Context *context, GError **error)
{
    g_autoptr(GPtrArray) list = secrets_list(context->api->secrets, context->scope, error);

    return context_reply_list(context, 200, list, describe);
}

bool get_secret(Context *context, GError **error)
{
    const char *owner = read_owner(context, error);

    return owner && reply_secret(context, secrets_find(context->api->secrets, owner,
                                                       context->segments[0], error));
}

bool delete_secret(Context *context, GError **error)
{
    const char *owner = read_owner(context, error);

    return owner &&
           secrets_remove(context->api->secrets, &context->actor, owner, context->segments[0],
                          error) &&
           context_reply_empty(context);
}
