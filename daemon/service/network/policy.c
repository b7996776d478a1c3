#include "daemon/service/network/policy-private.h"

#include "common/fields.h"

enum {
    MIN_BYTES_PER_SECOND = 1024
};

#define MAX_BYTES_PER_SECOND (INT64_C(1) << 40)

static GArray *rules_new(void)
{
    GArray *rules = g_array_new(FALSE, FALSE, sizeof(Rule));

    g_array_set_clear_func(rules, (GDestroyNotify)rule_clear);
    return rules;
}

/* Returns the rule's index, or -1. */
static int rules_find(const GArray *rules, const char *text)
{
    g_autofree char *normal = rule_normalize(text);

    for (guint i = 0; i < rules->len; i++)
        if (g_str_equal(rule_at(rules, i)->text, normal))
            return (int)i;
    return -1;
}

static bool rules_remove(GArray *rules, const char *text)
{
    int index = rules_find(rules, text);

    if (index >= 0)
        g_array_remove_index(rules, index);
    return index >= 0;
}

static bool add_rule(Policy *policy, bool denies, const char *text, GError **error)
{
    GArray *rules = denies ? policy->deny : policy->allow;
    Rule rule;

    if (!rule_parse(text, denies, &rule, error)) {
        rule_clear(&rule);
        return fail_within(error, "'%.80s' is no network rule", text);
    }
    if (rules_find(rules, rule.text) >= 0)
        rule_clear(&rule);
    else
        g_array_append_val(rules, rule);
    return rules->len <= POLICY_MAX_RULES ||
           fail(error, ERROR_TOO_LARGE, "there are more than %d network rules of one kind",
                POLICY_MAX_RULES);
}

static bool add_list(Policy *policy, bool denies, const char *list, GError **error)
{
    g_auto(GStrv) texts = rule_split_list(list);

    for (char **text = texts; *text; text++)
        if (!add_rule(policy, denies, *text, error))
            return false;
    return true;
}

static bool add_rules(Policy *policy, bool denies, json_object *texts, GError **error)
{
    for (size_t i = 0; texts && i < json_object_array_length(texts); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(texts, i));

        if (!(*text ? add_list : add_rule)(policy, denies, text, error))
            return false;
    }
    return true;
}

/* The last step in making a policy. */
static Policy *finish(Policy *policy)
{
    policy->denies_requests = false;
    for (ClauseCursor at = {.rules = policy->deny}; next_clause(&at);)
        policy->denies_requests |= at.clause->kind == CLAUSE_REQUESTS;
    return policy;
}

static void rules_write(const GArray *rules, json_object *texts)
{
    for (guint i = 0; i < rules->len; i++)
        json_object_array_add(texts, json_object_new_string(rule_at(rules, i)->text));
}

typedef struct {
    json_object *allow, *deny;
    int64_t max_connections, bytes_per_second;
} Description;

static const Field description_fields[] = {
    {FIELD("allow", TEXTS, Description, allow), .may_be_empty = true},
    {FIELD("deny", TEXTS, Description, deny), .may_be_empty = true},
    {FIELD("max_connections", INT, Description, max_connections), .least = 1,
     .most = POLICY_MAX_CONNECTIONS},
    {FIELD("bytes_per_second", INT, Description, bytes_per_second), .least = MIN_BYTES_PER_SECOND,
     .most = MAX_BYTES_PER_SECOND},
    {0},
};

Policy *policy_from_json(json_object *description, GError **error)
{
    Description read = {0};

    if (description && !json_object_is_type(description, json_type_object)) {
        fail(error, ERROR_INVALID, "'network' must be an object");
        return NULL;
    }
    if (description && !fields_read(description, description_fields, &read, error))
        return NULL;

    g_autoptr(Policy) policy = g_atomic_rc_box_new(Policy);
    *policy =
        (Policy){rules_new(), rules_new(), read.max_connections, read.bytes_per_second, false};
    if (!add_rules(policy, false, read.allow, error) || !add_rules(policy, true, read.deny, error))
        return NULL;
    return finish(g_steal_pointer(&policy));
}

json_object *policy_to_json(const Policy *policy)
{
    json_object *description = json_object_new_object();

    rules_write(policy->allow, message_add_array(description, "allow"));
    rules_write(policy->deny, message_add_array(description, "deny"));
    if (policy->max_connections)
        message_set_int(description, "max_connections", policy->max_connections);
    if (policy->bytes_per_second)
        message_set_int(description, "bytes_per_second", policy->bytes_per_second);
    return description;
}

Policy *policy_allowing(const char *rules, GError **error)
{
    g_autoptr(Policy) policy = policy_from_json(NULL, NULL);

    return add_list(policy, false, rules, error) ? g_steal_pointer(&policy) : NULL;
}

char *policy_to_text(const Policy *policy)
{
    auto_json json_object *description = policy ? policy_to_json(policy) : NULL;

    return policy ? g_strdup(message_text(description, NULL)) : NULL;
}

Policy *policy_from_text(const char *text)
{
    auto_json json_object *description = text ? message_parse(text, strlen(text), NULL) : NULL;

    return policy_from_json(description, NULL) ?: policy_from_json(NULL, NULL);
}

static bool move_in(Policy *policy, bool denies, const GArray *added, GError **error)
{
    for (guint i = 0; i < added->len; i++) {
        rules_remove(denies ? policy->allow : policy->deny, rule_at(added, i)->text);
        if (!add_rule(policy, denies, rule_at(added, i)->text, error))
            return false;
    }
    return true;
}

static bool remove_list(Policy *policy, const char *list, GError **error)
{
    g_auto(GStrv) texts = rule_split_list(list);

    for (char **text = texts; *text; text++)
        if (rules_remove(policy->allow, *text) + rules_remove(policy->deny, *text) == 0)
            return fail(error, ERROR_NOT_FOUND, "there is no network rule '%.80s'", *text);
    return true;
}

static bool remove_rules(Policy *policy, json_object *texts, GError **error)
{
    for (size_t i = 0; texts && i < json_object_array_length(texts); i++)
        if (!remove_list(policy, json_object_get_string(json_object_array_get_idx(texts, i)),
                         error))
            return false;
    return true;
}

Policy *policy_amend(const Policy *policy, const Amendment *amendment, GError **error)
{
    auto_json json_object *description = policy_to_json(policy);
    g_autoptr(Policy) amended = policy_from_json(description, error);
    const Policy *add = amendment->add;

    if (!amended || !remove_rules(amended, amendment->remove, error) ||
        !move_in(amended, false, add->allow, error) || !move_in(amended, true, add->deny, error))
        return NULL;
    amended->max_connections = add->max_connections ?: policy->max_connections;
    amended->bytes_per_second = add->bytes_per_second ?: policy->bytes_per_second;
    return finish(g_steal_pointer(&amended));
}

Policy *policy_with_denials(const Policy *policy, const Policy *other)
{
    Policy *both = g_atomic_rc_box_new(Policy);

    *both = *policy;
    both->allow = g_array_ref(policy->allow);
    both->deny = g_array_ref(other->deny);
    return finish(both);
}

static char *rules_join(const GArray *rules)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < rules->len; i++)
        g_string_append_printf(text, "%s%s", i ? "," : "", rule_at(rules, i)->text);
    return g_string_free(text, FALSE);
}

json_object *policy_summarize(const Policy *policy)
{
    g_autofree char *allow = rules_join(policy->allow), *deny = rules_join(policy->deny);
    json_object *summary = policy_to_json(policy);

    message_set_string(summary, "allow", allow);
    message_set_string(summary, "deny", deny);
    return summary;
}

Policy *policy_ref(Policy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

static void policy_clear(void *policy)
{
    g_array_unref(((Policy *)policy)->allow);
    g_array_unref(((Policy *)policy)->deny);
}

void policy_unref(Policy *policy)
{
    g_atomic_rc_box_release_full(policy, policy_clear);
}

int64_t policy_max_connections(const Policy *policy)
{
    return policy->max_connections;
}

int64_t policy_bytes_per_second(const Policy *policy)
{
    return policy->bytes_per_second;
}
