#include "daemon/service/secret/service.h"

#include "daemon/service/environment.h"
#include "daemon/service/network/trust.h"
#include "daemon/service/secret/grants.h"

typedef struct {
    Secrets *secrets;
    Egress *egress;
} Context;

static void merge_env(SandboxRow *row, json_object *over)
{
    auto_json json_object *merged = environment_merge(row->env, over);

    g_free(row->env);
    row->env = g_strdup(message_text(merged, NULL));
}

static bool store_grants(SandboxRow *row, const SecretGrants *grants, GError **error)
{
    g_clear_pointer(&row->secrets, g_free);
    return grants_to_text(grants, &row->secrets, error);
}

/* A secret does not widen a rule that allows only some requests at its host. */
static bool allow_host(const Context *context, SandboxRow *row, const SecretHost *host,
                       GError **error)
{
    g_autofree char *rule = secret_host_rule(host);
    g_autoptr(Policy) added = policy_allowing(rule, error);
    g_autoptr(Policy) before = policy_from_text(row->network);
    auto_json json_object *description = policy_to_json(before);

    if (!added || !egress_check_secret_host(context->egress, row->tenant, added, error))
        return false;
    if (policy_limits_requests(before, &host->pattern))
        return true;
    json_object_array_add(json_object_object_get(description, "allow"),
                          json_object_new_string(rule));

    g_autoptr(Policy) after = policy_from_json(description, error);
    if (!after)
        return false;
    g_free(row->network);
    row->network = policy_to_text(after);
    return true;
}

static bool add_secret(const Context *context, SandboxRow *row, SecretGrants *grants,
                       const char *name, GError **error)
{
    g_autoptr(SecretRow) secret = grants_add_secret(grants, name, error);

    if (!secret)
        return false;

    auto_json json_object *policy = secret_policy_of(secret);
    auto_json json_object *variable = json_object_new_object();
    g_autofree char *placeholder = secret_placeholder(secret);
    SecretHost host;
    message_set_string(variable, message_string(policy, "env", name), placeholder);
    merge_env(row, variable);
    return (secret_host_parse(message_string(policy, "host", ""), &host, error) &&
            allow_host(context, row, &host, error)) ||
           fail_within(error, "the secret '%s'", name);
}

static bool prepare(void *argument, const SandboxSpec *spec,
                    const SnapshotRow *origin G_GNUC_UNUSED, SandboxRow *row, GError **error)
{
    const Context *context = argument;

    if (!spec->secrets && !spec->header_rules)
        return true;

    g_autoptr(SecretGrants) grants = grants_from_text(context->secrets, row->tenant, NULL, error);
    for (size_t i = 0; spec->secrets && i < json_object_array_length(spec->secrets); i++)
        if (!add_secret(context, row, grants,
                        json_object_get_string(json_object_array_get_idx(spec->secrets, i)), error))
            return false;
    if (!grants_set_header_rules(grants, spec->header_rules, error) ||
        !store_grants(row, grants, error))
        return false;

    /* The caller's own variables override the placeholders. */
    merge_env(row, spec->env);
    return true;
}

static const Service service = {.prepare = prepare};

void secret_service_add(Sandboxes *sandboxes, Secrets *secrets, Egress *egress)
{
    sandboxes_add_service(sandboxes, &service,
                          g_memdup2(&(Context){secrets, egress}, sizeof(Context)));
}

static const Context *context_of(const Sandbox *sandbox)
{
    return sandboxes_context(sandbox_facts(sandbox)->owner, &service);
}

/* Returns NULL for a sandbox that has none. They are read anew for each use, since header rules
 * may change while a connection is open. */
static SecretGrants *grants_of(Sandbox *sandbox, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    return row->secrets
               ? grants_from_text(context_of(sandbox)->secrets, row->tenant, row->secrets, error)
               : NULL;
}

/* If the grants cannot be read, the answer to each request says why. */
static bool covers(Sandbox *sandbox, const Destination *destination, bool tls)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(SecretGrants) grants = grants_of(sandbox, &error);

    return error || (grants && grants_cover(grants, destination, tls));
}

static json_object *answer(Sandbox *sandbox, const Destination *destination, json_object *question)
{
    const SandboxFacts *facts = sandbox_facts(sandbox);
    Event event_base = {
        .tenant = facts->tenant ?: "", .sandbox = facts->id, .actor = &facts->creator};
    g_autoptr(GError) error = NULL;
    g_autoptr(SecretGrants) grants = grants_of(sandbox, &error);

    if (error)
        return event_details("error", error->message, NULL);
    return grants ? grants_answer(grants, destination, question, event_base)
                  : json_object_new_object();
}

const SecretSource sandbox_secrets = {covers, answer};

bool sandbox_set_header_rules(Sandbox *sandbox, const Actor *actor, json_object *rules,
                              GError **error)
{
    int count = rules ? json_object_object_length(rules) : 0;
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    if (!operation || (!count && !sandbox_row(sandbox)->secrets))
        return operation != NULL;

    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox_row(sandbox));
    g_autoptr(SecretGrants) grants =
        grants_from_text(context_of(sandbox)->secrets, row->tenant, row->secrets, error);
    if (!grants || !grants_set_header_rules(grants, rules, error) ||
        !store_grants(row, grants, error) || !sandbox_update(sandbox, &row, error))
        return false;
    sandbox_review_trust(sandbox);
    sandbox_emit(sandbox, actor, "secret.rules_set", event_with(NULL, "hosts", count));
    return true;
}
