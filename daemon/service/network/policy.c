#include "daemon/service/network/policy.h"

#include "common/fields.h"

enum {
    MAX_RULE_LENGTH = 300,
    MIN_BYTES_PER_SECOND = 1024,
};

#define MAX_BYTES_PER_SECOND (INT64_C(1) << 40)

static const struct {
    const char *name, *patterns;
} presets[] = {
    {RULE_INTERNET, "*"},
    {"pip", "pypi.org:443 files.pythonhosted.org:443"},
    {"npm", "registry.npmjs.org:443 registry.yarnpkg.com:443"},
    {"apt", "deb.debian.org:80 deb.debian.org:443 security.debian.org:80 security.debian.org:443 "
            "archive.ubuntu.com:80 archive.ubuntu.com:443 security.ubuntu.com:80 "
            "security.ubuntu.com:443"},
    {"github", "github.com:22 github.com:443 *.github.com:443 *.githubusercontent.com:443"},
};

typedef struct {
    char *text;
    Pattern *patterns;
    size_t count;
} Rule;

struct Policy {
    GArray *allow, *deny; /* of Rule */
    int64_t max_connections, bytes_per_second;
};

static void rule_clear(void *rule)
{
    g_free(((Rule *)rule)->text);
    g_free(((Rule *)rule)->patterns);
}

static GArray *rules_new(void)
{
    GArray *rules = g_array_new(FALSE, FALSE, sizeof(Rule));

    g_array_set_clear_func(rules, rule_clear);
    return rules;
}

static const Rule *rule_at(const GArray *rules, guint index)
{
    return &g_array_index(rules, Rule, index);
}

/* The patterns that a rule stands for. A word alone is far more often a mistyped preset than a
 * host. */
static GStrv expand(const char *text, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        if (g_str_equal(text, presets[i].name))
            return g_strsplit(presets[i].patterns, " ", -1);
    if (strpbrk(text, ".:*") || g_str_equal(text, "localhost"))
        return g_strdupv((char *[]){(char *)text, NULL});
    fail(error, ERROR_INVALID,
         "the presets are internet, pip, npm, apt and github, and a host without a dot needs a "
         "port");
    return NULL;
}

static bool rule_parse(Rule *rule, GError **error)
{
    if (strlen(rule->text) > MAX_RULE_LENGTH)
        return fail(error, ERROR_INVALID, "it is too long");

    g_auto(GStrv) patterns = expand(rule->text, error);
    if (!patterns)
        return false;
    rule->patterns = g_new(Pattern, g_strv_length(patterns));
    for (; patterns[rule->count]; rule->count++)
        if (!pattern_parse(patterns[rule->count], &rule->patterns[rule->count], error))
            return false;
    return true;
}

static char *normalize(const char *text)
{
    return g_strstrip(g_ascii_strdown(text, -1));
}

/* Returns the rule's index, or -1. */
static int rules_find(const GArray *rules, const char *text)
{
    g_autofree char *normal = normalize(text);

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

static bool rules_add(GArray *rules, const char *text, GError **error)
{
    if (rules_find(rules, text) >= 0)
        return true;
    if (rules->len == POLICY_MAX_RULES)
        return fail(error, ERROR_TOO_LARGE, "there are more than %d network rules of one kind",
                    POLICY_MAX_RULES);

    Rule rule = {.text = normalize(text)};
    bool valid = rule_parse(&rule, error) || fail_within(error, "'%.80s' is no network rule", text);
    g_array_append_val(rules, rule);
    return valid;
}

static bool rules_read(GArray *rules, json_object *texts, GError **error)
{
    for (size_t i = 0; texts && i < json_object_array_length(texts); i++)
        if (!rules_add(rules, json_object_get_string(json_object_array_get_idx(texts, i)), error))
            return false;
    return true;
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
    *policy = (Policy){rules_new(), rules_new(), read.max_connections, read.bytes_per_second};
    if (!rules_read(policy->allow, read.allow, error) ||
        !rules_read(policy->deny, read.deny, error))
        return NULL;
    return g_steal_pointer(&policy);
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
    g_auto(GStrv) words = g_strsplit_set(rules, ", \t", -1);

    for (char **word = words; *word; word++)
        if (**word && !rules_add(policy->allow, *word, error))
            return NULL;
    return g_steal_pointer(&policy);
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

static bool rules_move_in(GArray *rules, const GArray *added, GArray *opposite, GError **error)
{
    for (guint i = 0; i < added->len; i++) {
        rules_remove(opposite, rule_at(added, i)->text);
        if (!rules_add(rules, rule_at(added, i)->text, error))
            return false;
    }
    return true;
}

static bool remove_rules(Policy *policy, json_object *texts, GError **error)
{
    for (size_t i = 0; texts && i < json_object_array_length(texts); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(texts, i));

        if (rules_remove(policy->allow, text) + rules_remove(policy->deny, text) == 0)
            return fail(error, ERROR_NOT_FOUND, "there is no network rule '%.80s'", text);
    }
    return true;
}

Policy *policy_amend(const Policy *policy, const Amendment *amendment, GError **error)
{
    auto_json json_object *description = policy_to_json(policy);
    g_autoptr(Policy) amended = policy_from_json(description, error);
    const Policy *add = amendment->add;

    if (!amended || !remove_rules(amended, amendment->remove, error) ||
        !rules_move_in(amended->allow, add->allow, amended->deny, error) ||
        !rules_move_in(amended->deny, add->deny, amended->allow, error))
        return NULL;
    amended->max_connections = add->max_connections ?: policy->max_connections;
    amended->bytes_per_second = add->bytes_per_second ?: policy->bytes_per_second;
    return g_steal_pointer(&amended);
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

static const char *first_match(const GArray *rules, const Destination *destination)
{
    for (guint i = 0; i < rules->len; i++) {
        const Rule *rule = rule_at(rules, i);

        for (size_t j = 0; j < rule->count; j++)
            if (pattern_matches(&rule->patterns[j], destination))
                return rule->text;
    }
    return NULL;
}

const char *policy_allowing_rule(const Policy *policy, const Destination *destination)
{
    return first_match(policy->allow, destination);
}

const char *policy_denying_rule(const Policy *policy, const Destination *destination)
{
    return first_match(policy->deny, destination);
}

static void list_edge_ports(const GArray *rules, const Destination *destination, bool opens,
                            GArray *ports)
{
    for (guint i = 0; i < rules->len; i++) {
        for (size_t j = 0; j < rule_at(rules, i)->count; j++) {
            const Pattern *pattern = &rule_at(rules, i)->patterns[j];
            unsigned port = opens ? pattern->first_port : pattern->last_port + 1;

            if (port <= MAX_PORT && pattern_matches_host(pattern, destination))
                g_array_append_val(ports, port);
        }
    }
}

void policy_list_first_ports(const Policy *policy, const Destination *destination, GArray *ports)
{
    list_edge_ports(policy->allow, destination, true, ports);
    list_edge_ports(policy->deny, destination, false, ports);
}

static bool covers_pattern(const Policy *cap, const Pattern *pattern)
{
    for (guint i = 0; i < cap->allow->len; i++)
        for (size_t j = 0; j < rule_at(cap->allow, i)->count; j++)
            if (pattern_covers(&rule_at(cap->allow, i)->patterns[j], pattern))
                return true;
    return false;
}

static bool covers_rule(const Policy *cap, const Rule *rule)
{
    for (size_t i = 0; i < rule->count; i++)
        if (!covers_pattern(cap, &rule->patterns[i]))
            return false;
    return true;
}

const char *policy_rule_beyond(const Policy *policy, const Policy *cap)
{
    for (guint i = 0; i < policy->allow->len; i++)
        if (!covers_rule(cap, rule_at(policy->allow, i)))
            return rule_at(policy->allow, i)->text;
    return NULL;
}

void policy_list_within(const Policy *policy, const Policy *cap, json_object *rules)
{
    for (guint i = 0; i < policy->allow->len; i++)
        if (covers_rule(cap, rule_at(policy->allow, i)) &&
            !pattern_is_loopback(rule_at(policy->allow, i)->patterns))
            json_object_array_add(rules, json_object_new_string(rule_at(policy->allow, i)->text));
}

bool policy_check_each(const Policy *policy, PatternCheck check, const void *context,
                       GError **error)
{
    for (guint i = 0; i < policy->allow->len; i++) {
        const Rule *rule = rule_at(policy->allow, i);

        for (size_t j = 0; j < rule->count; j++)
            if (!check(&rule->patterns[j], context, error))
                return fail_within(error, "cannot allow %s", rule->text);
    }
    return true;
}
