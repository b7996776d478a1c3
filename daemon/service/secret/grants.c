/* The text is {"names": [...], "rules": SEALED}. */
#include "daemon/service/secret/grants-private.h"

#define RULES_PURPOSE "header rules"

enum {
    MAX_RULES_BYTES = 64 * 1024
};

static json_object *parse(const char *text)
{
    return text ? message_parse(text, strlen(text), NULL) : NULL;
}

static json_object *names_in(const char *text)
{
    auto_json json_object *stored = parse(text);

    return json_object_get(message_member(stored, "names", json_type_array));
}

void grants_describe(const char *text, json_object *object)
{
    json_object *names = names_in(text);

    if (names)
        json_object_object_add(object, "secrets", names);
}

SecretGrants *grants_from_text(Secrets *secrets, const char *tenant, const char *text,
                               GError **error)
{
    auto_json json_object *stored = parse(text);
    const char *sealed = message_string(stored, "rules", NULL);
    g_autofree char *rules = NULL;

    if (sealed && !(rules = vault_unseal(secrets_vault(secrets), RULES_PURPOSE, sealed, error))) {
        fail_within(error, "cannot read the sandbox's header rules");
        return NULL;
    }

    SecretGrants grants = {secrets, g_strdup(tenant), names_in(text) ?: json_object_new_array(),
                           parse(rules) ?: json_object_new_object()};
    return g_memdup2(&grants, sizeof grants);
}

void grants_free(SecretGrants *grants)
{
    g_free(grants->tenant);
    json_object_put(grants->names);
    json_object_put(grants->rules);
    g_free(grants);
}

bool grants_to_text(const SecretGrants *grants, char **text, GError **error)
{
    auto_json json_object *stored = json_object_new_object();
    g_autofree char *sealed = NULL;

    if (json_object_object_length(grants->rules) &&
        !(sealed = vault_seal(secrets_vault(grants->secrets), RULES_PURPOSE,
                              message_text(grants->rules, NULL), error)))
        return false;
    if (json_object_array_length(grants->names))
        json_object_object_add(stored, "names", json_object_get(grants->names));
    message_set_string(stored, "rules", sealed);
    *text = json_object_object_length(stored) ? g_strdup(message_text(stored, NULL)) : NULL;
    return true;
}

SecretRow *grants_add_secret(SecretGrants *grants, const char *name, GError **error)
{
    size_t count = json_object_array_length(grants->names), index = 0;

    while (index < count && !g_str_equal(name_at(grants, index), name))
        index++;
    if (index == GRANTS_MAX_SECRETS) {
        fail(error, ERROR_TOO_LARGE, "a sandbox has %d secrets at most", GRANTS_MAX_SECRETS);
        return NULL;
    }

    SecretRow *row = secrets_find(grants->secrets, grants->tenant, name, error);
    if (row)
        json_object_array_put_idx(grants->names, index, json_object_new_string(name));
    return row;
}

static bool check_reference(const SecretGrants *grants, const SecretHost *secret_host,
                            const char *header, const char *name, GError **error)
{
    g_autoptr(SecretRow) row = secrets_find(grants->secrets, grants->tenant, name, error);

    if (!row)
        return false;

    auto_json json_object *policy = secret_policy_of(row);
    g_autofree char *own_header = secret_policy_header_name(policy);
    SecretHost own;
    return (secret_policy_host(policy, &own) && own.tls == secret_host->tls &&
            pattern_covers(&own.pattern, &secret_host->pattern) &&
            g_ascii_strcasecmp(own_header, header) == 0) ||
           fail(error, ERROR_INVALID, "the secret '%s' is only for the header %s, at %s", name,
                own_header, message_string(policy, "host", ""));
}

static bool check_rule(const SecretGrants *grants, const char *host, json_object *headers,
                       GError **error)
{
    SecretHost secret_host;

    if (!secret_host_parse(host, &secret_host, error))
        return false;
    json_object_object_foreach (headers, name, text) {
        if (!header_check(name, json_object_get_string(text), error))
            return false;

        g_auto(GStrv) pieces = split_references(json_object_get_string(text));
        for (size_t i = 0; pieces[i]; i++)
            if (i % 2 && !check_reference(grants, &secret_host, name, pieces[i], error))
                return false;
    }
    return true;
}

bool grants_set_header_rules(SecretGrants *grants, json_object *rules, GError **error)
{
    auto_json json_object *own = rules ? json_object_get(rules) : json_object_new_object();

    if (strlen(message_text(own, NULL)) > MAX_RULES_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the header rules are larger than %d KiB",
                    MAX_RULES_BYTES / 1024);
    json_object_object_foreach (own, host, headers) {
        if (!check_rule(grants, host, headers, error))
            return fail_within(error, "the rule for %.100s", host);
    }
    json_object_put(grants->rules);
    grants->rules = g_steal_pointer(&own);
    return true;
}
