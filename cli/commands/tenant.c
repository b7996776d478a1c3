/* Tenants, their quotas and their keys. */
#include "cli/commands/commands.h"
#include "common/errors.h"
#include "common/quantity.h"

static bool is_unlimited(const char *text, json_object *values, const char *member)
{
    if (g_ascii_strcasecmp(text, "none") != 0)
        return false;
    message_set_int(values, member, 0);
    return true;
}

static bool read_count_quota(const char *text, json_object *values, const char *member,
                             GError **error)
{
    return is_unlimited(text, values, member) || read_count(text, values, member, error);
}

static bool read_grant(const char *text, json_object *values, const char *member, GError **error)
{
    return read_count_quota(g_str_equal(text, "0") ? "none" : text, values, member, error);
}

static bool read_size_quota(const char *text, json_object *values, const char *member,
                            GError **error)
{
    return is_unlimited(text, values, member) || read_megabytes(text, values, member, error);
}

static bool read_budget(const char *text, json_object *values, const char *member, GError **error)
{
    double cents = g_ascii_strtod(text, NULL) * 100 + 0.5;

    if (is_unlimited(text, values, member))
        return true;
    if (!g_regex_match_simple("^\\d{1,7}(\\.\\d\\d?)?\\z", text, G_REGEX_RAW, 0) || cents < 1)
        return fail(
            error, ERROR_INVALID,
            "'%s' is not a budget: write it like 25 or 12.50, from 0.01 to 9999999, or none", text);
    message_set_int(values, member, cents);
    return true;
}

static const Option quota_options[] = {
    {"sandboxes", 0, "N", read_count_quota, "sandboxes", "most running sandboxes"},
    {"cpus", 0, "N", read_count_quota, "cpus", "most vCPUs among them"},
    {"memory", 0, "SIZE", read_size_quota, "memory_mb", "most memory among them"},
    {"storage", 0, "SIZE", read_size_quota, "stored_mb", "most that it may store"},
    {"rate", 0, "N", read_count_quota, "requests_per_second", "most requests a second"},
    {"budget", 0, "AMOUNT", read_budget, "budget_cents", "most to spend in a month"},
    {"isolates", 0, "N", read_grant, "isolates", "most running isolates; 0 withdraws them"},
    {0},
};

static bool set_tenant(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "PUT", .route = {"tenants", invocation->arguments[0]}, .json = body};

    options_copy(quota_options, invocation->options, body);
    return client_tell(invocation->client, &request, error);
}

static char *format_amount(json_object *amounts, const char *member)
{
    int64_t amount = message_int(amounts, member, 0);

    if (g_str_has_suffix(member, "_cents"))
        return g_strdup_printf("%.2f", amount / 100.0);
    return g_str_has_suffix(member, "_mb") ? quantity_format_size(amount << 20)
                                           : g_strdup_printf("%" G_GINT64_FORMAT, amount);
}

/* "USED", or "USED of QUOTA". */
static char *cell_usage(json_object *row, const char *member)
{
    json_object *quotas = json_object_object_get(row, "quotas");
    g_autofree char *used = format_amount(json_object_object_get(row, "usage"), member);
    g_autofree char *quota = format_amount(quotas, member);

    if (!json_object_object_get(json_object_object_get(row, "usage"), member))
        return NULL;
    return g_strconcat(used, message_int(quotas, member, 0) ? " of " : NULL, quota, NULL);
}

static char *cell_quota(json_object *row, const char *member)
{
    return cell_text(json_object_object_get(row, "quotas"), member);
}

static bool list_tenants(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", "name", cell_text},
        {"RUNNING", "sandboxes", cell_usage},
        {"PAUSED", "paused", cell_usage},
        {"CPUS", "cpus", cell_usage},
        {"MEMORY", "memory_mb", cell_usage},
        {"STORAGE", "stored_mb", cell_usage},
        {"RATE", "requests_per_second", cell_quota},
        {"SPENT", "budget_cents", cell_usage},
        {"ISOLATES", "isolates", cell_usage},
        {0},
    };

    return command_list(invocation, &(Request){.route = {"tenants"}}, columns, error);
}

static bool remove_tenants(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "tenants", error);
}

static const Option key_options[] = {
    {"tenant", 0, "NAME", read_text, "tenant", "whose key it is; a new name makes a tenant"},
    {"label", 0, "TEXT", read_text, "label", "a note on what the key is for"},
    {0},
};

static bool create_key(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();

    if (!message_string(invocation->options, "tenant", NULL))
        return fail(error, ERROR_INVALID, "a key belongs to a tenant: add --tenant NAME");
    options_copy(key_options, invocation->options, body);
    return command_print(invocation, &(Request){.method = "POST", .route = {"keys"}, .json = body},
                         "key", error);
}

static bool list_keys(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", "id", cell_text},
        {"TENANT", "tenant", cell_text},
        {"AGE", "created_at", cell_time_since},
        {"LABEL", "label", cell_text},
        {0},
    };

    return command_list(invocation, &(Request){.route = {"keys"}}, columns, error);
}

static bool revoke_keys(Invocation *invocation, GError **error)
{
    return command_remove_each(invocation, "keys", error);
}

const Command tenant_commands[] = {
    {
        .name = "key create",
        .usage = "--tenant NAME [--label TEXT]",
        .summary = "make an API key and print it",
        .details = "The key is shown this once. Only its hash is stored.",
        .options = {key_options},
        .run = create_key,
    },
    {
        .name = "key ls",
        .summary = "list API keys",
        .details = "A key's id is the eight characters after its e2b_.",
        .options = {listing_options},
        .run = list_keys,
    },
    {
        .name = "key rm",
        .usage = "KEY-ID...",
        .summary = "revoke API keys",
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = revoke_keys,
    },
    {
        .name = "tenant set",
        .usage = "[OPTIONS] NAME",
        .summary = "make a tenant, or change its quotas",
        .details = "A quota that is not named stays as it is. The value `none` lifts one.\n"
                   "A tenant has no isolates until --isolates grants them. There 0 or `none`\n"
                   "withdraws the grant, and ends the isolates that run.",
        .options = {quota_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = set_tenant,
    },
    {
        .name = "tenant ls",
        .summary = "list tenants, with their use of their quotas",
        .options = {listing_options},
        .run = list_tenants,
    },
    {
        .name = "tenant rm",
        .usage = "NAME...",
        .summary = "remove tenants that own nothing, and their keys",
        .min_arguments = 1,
        .max_arguments = ANY_NUMBER,
        .run = remove_tenants,
    },
    {0},
};
