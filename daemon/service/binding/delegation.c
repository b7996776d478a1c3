#include "daemon/service/binding/delegation.h"

#include "daemon/service/environment.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/service/secret/grants.h"

static bool fail_beyond(GError **error, const char *what, const char *name)
{
    return fail(error, ERROR_DENIED,
                "an isolate's machine can have only what the isolate has, which lacks the %s '%s'",
                what, name);
}

static bool check_origin(const SandboxRow *row, GError **error)
{
    return (!row->runtime && !row->origin && !row->datasets) ||
           fail(error, ERROR_DENIED,
                "an isolate can create only machines, from templates and without datasets");
}

static json_object *secret_names(const SandboxRow *row)
{
    auto_json json_object *description = json_object_new_object();

    grants_describe(row->secrets, description);
    return json_object_get(json_object_object_get(description, "secrets"))
               ?: json_object_new_array();
}

static bool has_item(json_object *list, json_object *item)
{
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (json_object_equal(json_object_array_get_idx(list, i), item))
            return true;
    return false;
}

static bool check_secrets(const SandboxRow *row, const SandboxRow *isolate, GError **error)
{
    auto_json json_object *asked = secret_names(row);
    auto_json json_object *held = secret_names(isolate);

    for (size_t i = 0; i < json_object_array_length(asked); i++) {
        json_object *name = json_object_array_get_idx(asked, i);

        if (!has_item(held, name))
            return fail_beyond(error, "secret", json_object_get_string(name));
    }
    return true;
}

static bool check_workspaces(const SandboxRow *row, const SandboxRow *isolate, GError **error)
{
    bool is_read_only = false;
    g_autofree char *name = mounts_first_beyond(row->mounts, isolate->mounts, &is_read_only);

    return !name ||
           fail_beyond(error, is_read_only ? "right to write the workspace" : "workspace", name);
}

static bool has_denials(const Policy *policy, const Policy *held)
{
    auto_json json_object *given = policy_to_json(policy);
    auto_json json_object *own = policy_to_json(held);
    json_object *wanted = json_object_object_get(own, "deny");

    for (size_t i = 0; i < json_object_array_length(wanted); i++)
        if (!has_item(json_object_object_get(given, "deny"), json_object_array_get_idx(wanted, i)))
            return false;
    return true;
}

/* A limit of 0 is none. */
static bool is_within(int64_t limit, int64_t most)
{
    return !most || (limit && limit <= most);
}

static bool has_same_outbound(const SandboxRow *row, const SandboxRow *isolate)
{
    auto_json json_object *given = json_tokener_parse(row->outbound ?: "{}");
    auto_json json_object *own = json_tokener_parse(isolate->outbound ?: "{}");

    return json_object_equal(given, own);
}

static bool check_network(const SandboxRow *row, const SandboxRow *isolate, GError **error)
{
    g_autoptr(Policy) given = policy_from_text(row->network);
    g_autoptr(Policy) held = policy_from_text(isolate->network);
    const char *beyond = policy_rule_beyond(given, held);

    if (beyond)
        return fail_beyond(error, "rule", beyond);
    return (has_denials(given, held) && has_same_outbound(row, isolate) &&
            is_within(policy_max_connections(given), policy_max_connections(held)) &&
            is_within(policy_bytes_per_second(given), policy_bytes_per_second(held))) ||
           fail(error, ERROR_DENIED,
                "the machine is not under the isolate's denials, limits and outbound workers");
}

bool delegation_check(const SandboxRow *row, const SandboxRow *isolate, GError **error)
{
    return check_origin(row, error) && check_secrets(row, isolate, error) &&
           check_workspaces(row, isolate, error) && check_network(row, isolate, error);
}

char *delegation_name(const SandboxRow *isolate, const char *name)
{
    return g_strdup_printf("%.12s.%s", isolate->worker ?: isolate->id, name);
}

static void lower_limit(json_object *policy, const char *member, int64_t most)
{
    if (most)
        message_set_int(policy, member, MIN(most, message_int(policy, member, most)));
}

static Policy *restricted_like(const Policy *asked, const Policy *held, GError **error)
{
    auto_json json_object *merged = policy_to_json(asked);
    auto_json json_object *own = policy_to_json(held);
    json_object *inherited = json_object_object_get(own, "deny");
    json_object *denied = json_object_object_get(merged, "deny");

    for (size_t i = 0; i < json_object_array_length(inherited); i++)
        json_object_array_add(denied, json_object_get(json_object_array_get_idx(inherited, i)));
    lower_limit(merged, "max_connections", policy_max_connections(held));
    lower_limit(merged, "bytes_per_second", policy_bytes_per_second(held));
    return policy_from_json(merged, error);
}

/* An outbound worker may go by a sandbox's metadata, so the isolate's own comes last. */
static json_object *merge_metadata(json_object *asked, const SandboxRow *isolate)
{
    auto_json json_object *own = json_tokener_parse(isolate->metadata);

    return environment_merge(asked ? message_text(asked, NULL) : "{}", own);
}

bool delegation_apply(Delegation *delegation, SandboxSpec *spec, GError **error)
{
    const SandboxRow *isolate = spec->controller;
    g_autoptr(Policy) held = policy_from_text(isolate->network);

    if (spec->outbound)
        return fail(error, ERROR_DENIED, "an isolate's machine has the isolate's outbound workers");
    if (spec->name)
        spec->name = delegation->name = delegation_name(isolate, spec->name);
    if (isolate->outbound)
        spec->outbound = delegation->outbound = json_tokener_parse(isolate->outbound);
    spec->metadata = delegation->metadata = merge_metadata(spec->metadata, isolate);
    return (spec->network = delegation->network = restricted_like(spec->network, held, error));
}

void delegation_clear(Delegation *delegation)
{
    g_free(delegation->name);
    g_clear_pointer(&delegation->network, policy_unref);
    json_object_put(delegation->outbound);
    json_object_put(delegation->metadata);
}
