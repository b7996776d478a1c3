/* The commands that control what sandboxes may connect to. */
#include "cli/commands/network.h"

#include "cli/commands/commands.h"
#include "common/errors.h"

#define RULES_HELP                                                                               \
    "A rule is a host (example.com), its subdomains (*.example.com), or an address or range\n"   \
    "(203.0.113.0/24), each with an optional :PORT or :FIRST-LAST. With methods or a path, as\n" \
    "in 'GET|POST example.com/v1/*', it matches only those HTTP requests. 'passthrough HOST'\n"  \
    "leaves TLS unread, for pinned and client certificates. The presets pip, npm, apt and\n"     \
    "github allow only downloads, and internet everything public. A rule that denies wins."

static json_object *object_in(json_object *parent, const char *member)
{
    return message_member(parent, member, json_type_object) ?: message_add_object(parent, member);
}

/* TEXT is a comma-separated list of rules. */
static void add_rules(json_object *parent, const char *member, const char *text)
{
    json_object *rules =
        message_member(parent, member, json_type_array) ?: message_add_array(parent, member);
    g_auto(GStrv) items = g_strsplit(text, ",", -1);

    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            json_object_array_add(rules, json_object_new_string(*item));
}

bool read_allowed(const char *text, json_object *values, const char *member,
                  G_GNUC_UNUSED GError **error)
{
    add_rules(object_in(values, member), "allow", text);
    return true;
}

bool read_denied(const char *text, json_object *values, const char *member,
                 G_GNUC_UNUSED GError **error)
{
    add_rules(object_in(values, member), "deny", text);
    return true;
}

bool read_connections(const char *text, json_object *values, const char *member, GError **error)
{
    return read_count(text, object_in(values, member), "max_connections", error);
}

bool read_bandwidth(const char *text, json_object *values, const char *member, GError **error)
{
    return read_bytes(text, object_in(values, member), "bytes_per_second", error);
}

static const Option network_options[] = {NETWORK_OPTIONS, {0}};

static void add_row(json_object *rows, const char *kind, const char *value)
{
    json_object *row = json_object_new_object();

    message_set_string(row, "kind", kind);
    message_set_string(row, "value", value);
    json_object_array_add(rows, row);
}

static void add_rule_rows(json_object *rows, json_object *policy, const char *kind)
{
    json_object *rules = json_object_object_get(policy, kind);

    for (size_t i = 0; i < list_length(rules); i++)
        add_row(rows, kind, json_object_get_string(json_object_array_get_idx(rules, i)));
}

static void print_policy(json_object *policy)
{
    static const Column columns[] = {
        {"KIND", "kind", cell_text}, {"VALUE", "value", cell_text}, {0}};
    auto_json json_object *rows = json_object_new_array();
    g_autofree char *connections = cell_text(policy, "max_connections");
    g_autofree char *bandwidth = cell_bytes(policy, "bytes_per_second");

    add_rule_rows(rows, policy, "allow");
    add_rule_rows(rows, policy, "deny");
    if (connections)
        add_row(rows, "connections", connections);
    if (bandwidth)
        add_row(rows, "bandwidth", bandwidth);
    table_print(columns, rows);
}

static Request request_for(const Invocation *invocation, const char *collection)
{
    return (Request){.route = {collection, invocation->arguments[0], "network"}};
}

static bool show_policy(Invocation *invocation, const Request *request, GError **error)
{
    if (command_flag(invocation, "json"))
        return command_show(invocation, request, error);

    auto_json json_object *policy = client_ask(invocation->client, request, error);
    if (policy)
        print_policy(policy);
    return policy != NULL;
}

static bool list(Invocation *invocation, GError **error)
{
    Request request = request_for(invocation, "sandboxes");

    return show_policy(invocation, &request, error);
}

static bool tell(Invocation *invocation, const char *method, json_object *body, GError **error)
{
    Request request = request_for(invocation, "sandboxes");

    request.method = method;
    request.json = body;
    return client_tell(invocation->client, &request, error);
}

static bool replace(Invocation *invocation, GError **error)
{
    return tell(invocation, "PUT", object_in(invocation->options, "network"), error);
}

/* The rules among the arguments go to MEMBER of the body, or of the object PARENT in it. */
static bool amend(Invocation *invocation, const char *parent, const char *member, GError **error)
{
    auto_json json_object *body = json_object_new_object();

    for (char **rules = invocation->arguments + 1; *rules; rules++)
        add_rules(parent ? object_in(body, parent) : body, member, *rules);
    return tell(invocation, "PATCH", body, error);
}

static bool allow(Invocation *invocation, GError **error)
{
    return amend(invocation, "add", "allow", error);
}

static bool deny(Invocation *invocation, GError **error)
{
    return amend(invocation, "add", "deny", error);
}

static bool remove_rules(Invocation *invocation, GError **error)
{
    return amend(invocation, NULL, "remove", error);
}

static const Option cap_options[] = {
    {"reset", 0, NULL, read_flag, "reset", "go back to the daemon's setting tenant-cap"},
    {0},
};

static bool cap(Invocation *invocation, GError **error)
{
    Request request = request_for(invocation, "tenants");
    bool resets = command_flag(invocation, "reset");

    request.json = json_object_object_get(invocation->options, "network");
    if (resets && request.json)
        return fail(error, ERROR_INVALID, "--reset goes with no rules or limits");
    request.method = resets ? "DELETE" : request.json ? "PUT" : NULL;
    return show_policy(invocation, &request, error);
}

const Command network_commands[] = {
    {
        .name = "network ls",
        .usage = "ID",
        .summary = "list what a sandbox may connect to",
        .details = "`hutch events ID` shows what it has tried.",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list,
    },
    {
        .name = "network allow",
        .usage = "ID RULE...",
        .summary = "let a sandbox connect to more",
        .details = RULES_HELP,
        .min_arguments = 2,
        .max_arguments = ANY_NUMBER,
        .run = allow,
    },
    {
        .name = "network deny",
        .usage = "ID RULE...",
        .summary = "keep a sandbox from hosts or requests, at once",
        .details = RULES_HELP,
        .min_arguments = 2,
        .max_arguments = ANY_NUMBER,
        .run = deny,
    },
    {
        .name = "network rm",
        .usage = "ID RULE...",
        .summary = "remove network rules",
        .min_arguments = 2,
        .max_arguments = ANY_NUMBER,
        .run = remove_rules,
    },
    {
        .name = "network set",
        .usage = "[OPTIONS] ID",
        .summary = "replace all of a sandbox's network rules and limits",
        .details = "With no options, it has no network from then on.\n\n" RULES_HELP,
        .options = {network_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = replace,
    },
    {
        .name = "network cap",
        .usage = "[OPTIONS] TENANT",
        .summary = "show or set the most that a tenant's sandboxes may be allowed",
        .details =
            "The options replace the whole cap. --deny internet leaves the tenant no network.",
        .options = {network_options, cap_options, listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = cap,
    },
    {0},
};
