#include "daemon/sandbox/secrets.h"

#include "daemon/guest/trust.h"
#include "daemon/sandbox/environment.h"
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/session.h"
#include "daemon/service/secret/grants.h"

static void merge_env(SandboxRow *row, json_object *over)
{
    auto_json json_object *merged = environment_merge(row->env, over);

    g_free(row->env);
    row->env = g_strdup(message_text(merged, NULL));
}

static bool store_keyring(SandboxRow *row, const SecretGrants *keyring, GError **error)
{
    auto_json json_object *variables = guest_trust_variables();
    bool had_none = !row->secrets;

    g_clear_pointer(&row->secrets, g_free);
    if (!grants_to_text(keyring, &row->secrets, error))
        return false;
    if (had_none && row->secrets)
        merge_env(row, variables);
    return true;
}

static bool allow_host(Sandboxes *sandboxes, SandboxRow *row, const SecretHost *recipient,
                       GError **error)
{
    g_autofree char *rule = secret_host_rule(recipient);
    g_autoptr(Policy) added = policy_allowing(rule, error);
    g_autoptr(Policy) before = policy_from_text(row->network);
    auto_json json_object *description = policy_to_json(before);

    if (!added || !egress_check_cap(sandboxes->options.egress, row->tenant, added, error))
        return false;
    json_object_array_add(json_object_object_get(description, "allow"),
                          json_object_new_string(rule));

    g_autoptr(Policy) after = policy_from_json(description, error);
    if (!after)
        return false;
    g_free(row->network);
    row->network = policy_to_text(after);
    return true;
}

static bool add_secret(Sandboxes *sandboxes, SandboxRow *row, SecretGrants *keyring,
                       const char *name, GError **error)
{
    g_autoptr(SecretRow) secret = grants_add_secret(keyring, name, error);

    if (!secret)
        return false;

    auto_json json_object *terms = secret_policy_of(secret);
    auto_json json_object *variable = json_object_new_object();
    g_autofree char *placeholder = secret_placeholder(secret);
    SecretHost recipient;
    message_set_string(variable, message_string(terms, "env", name), placeholder);
    merge_env(row, variable);
    return (secret_host_parse(message_string(terms, "host", ""), &recipient, error) &&
            allow_host(sandboxes, row, &recipient, error)) ||
           fail_within(error, "the secret '%s'", name);
}

bool sandboxes_plan_secrets(Sandboxes *sandboxes, const SandboxSpec *spec, SandboxRow *row,
                            GError **error)
{
    if (!spec->secrets && !spec->header_rules)
        return true;

    g_autoptr(SecretGrants) keyring =
        grants_from_text(sandboxes->options.secrets, row->tenant, NULL, error);
    for (size_t i = 0; spec->secrets && i < json_object_array_length(spec->secrets); i++)
        if (!add_secret(sandboxes, row, keyring,
                        json_object_get_string(json_object_array_get_idx(spec->secrets, i)), error))
            return false;
    if (!grants_set_header_rules(keyring, spec->header_rules, error) ||
        !store_keyring(row, keyring, error))
        return false;

    /* The caller's own variables have the last word. */
    merge_env(row, spec->env);
    return true;
}

static bool trust(Sandboxes *sandboxes, Guest *guest, GError **error)
{
    const char *certificate =
        authority_certificate(secrets_authority(sandboxes->options.secrets), error);

    return (certificate && guest_trust(INTERNAL_CALLER(guest), certificate, error)) ||
           fail_within(error, "cannot make the guest trust hutch's certificate authority");
}

bool sandboxes_instil_trust(Sandboxes *sandboxes, const SandboxRow *row, Guest *guest,
                            GError **error)
{
    return !row->secrets || trust(sandboxes, guest, error);
}

static bool trust_on_visit(Sandbox *sandbox, const Actor *actor, GError **error)
{
    g_autoptr(Session) session = session_begin(sandbox, actor, -1, error);

    return session && trust(sandbox->owner, session->caller.guest, error);
}

bool sandbox_set_header_rules(Sandbox *sandbox, const Actor *actor, json_object *rules,
                              GError **error)
{
    int count = rules ? json_object_object_length(rules) : 0;

    if (count && !trust_on_visit(sandbox, actor, error))
        return false;

    g_autoptr(Turn) turn = turn_take(sandbox, error);
    if (!turn || (!count && !sandbox->row->secrets))
        return turn != NULL;

    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox->row);
    g_autoptr(SecretGrants) keyring =
        grants_from_text(sandbox->owner->options.secrets, row->tenant, row->secrets, error);
    if (!keyring || !grants_set_header_rules(keyring, rules, error) ||
        !store_keyring(row, keyring, error) || !sandbox_commit(sandbox, &row, NULL, error))
        return false;
    sandbox_emit(sandbox, actor, "secret.rules_set",
                 event_with(event_details(NULL, NULL), "hosts", count));
    return true;
}
