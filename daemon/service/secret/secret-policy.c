#include "daemon/service/secret/secret-policy.h"

#include "common/text.h"

#define VALUE_MARK "{}"
#define ASCII_PUNCTUATION "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

/* The headers that helpers/egress/request.c distrusts in a guest's request. Many servers read '_'
 * as '-'. */
#define ROUTING_HEADERS                                                   \
    "^(forwarded|x[-_](host|forwarded[-_]host|(original|rewrite)[-_]url|" \
    "http[-_]method|(http[-_])?method[-_]override))\\z"

enum {
    MAX_RULES = 100,
    MAX_TEXT_BYTES = 1024,
};

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static bool is_one_server_or_domain(const Pattern *pattern)
{
    return pattern->kind == PATTERN_RANGE ? pattern->range.bits == 128
                                          : pattern->kind != PATTERN_ANY;
}

bool secret_host_parse(const char *text, SecretHost *secret_host, GError **error)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    Pattern *pattern = &secret_host->pattern;

    secret_host->tls = !g_str_has_prefix(lower, "http://");

    char *host =
        !secret_host->tls || g_str_has_prefix(lower, "https://") ? strchr(lower, '/') + 2 : lower;
    char *slash = strchr(host, '/');
    if (slash && slash[1])
        return fail(error, ERROR_INVALID, "'%.100s' is more than a host: give a path by itself",
                    text);
    if (slash)
        *slash = '\0';
    if (!pattern_parse(host, pattern, error))
        return false;
    if (pattern->first_port <= 1 && pattern->last_port == MAX_PORT)
        pattern->first_port = pattern->last_port = secret_host->tls ? 443 : 80;
    return (is_one_server_or_domain(pattern) && pattern->first_port == pattern->last_port) ||
           fail(error, ERROR_INVALID,
                "'%.100s' is too wide: name one host or *.DOMAIN, and one port", text);
}

bool secret_host_matches(const SecretHost *secret_host, const Destination *destination, bool tls)
{
    return secret_host->tls == tls && pattern_matches(&secret_host->pattern, destination);
}

char *secret_host_rule(const SecretHost *secret_host)
{
    const Pattern *pattern = &secret_host->pattern;

    if (pattern->kind != PATTERN_RANGE)
        return g_strdup_printf("%s%s:%u", pattern->kind == PATTERN_SUBDOMAINS ? "*" : "",
                               pattern->name, pattern->first_port);

    g_autofree char *address = address_format(&pattern->range.first);
    return g_strdup_printf(strchr(address, ':') ? "[%s]:%u" : "%s:%u", address,
                           pattern->first_port);
}

static bool fits_a_header(const char *text)
{
    return g_utf8_validate(text, -1, NULL) && !matches("[\\x00-\\x1f\\x7f]", text);
}

bool header_check(const char *name, const char *text, GError **error)
{
    if (!matches("^[a-z0-9!#$%&'*+.^_`|~-]{1,100}\\z", name))
        return fail(error, ERROR_INVALID, "a header's name has letters, digits and '-'");
    if (matches(ROUTING_HEADERS, name))
        return fail(error, ERROR_INVALID,
                    "the header %s could change a request's host, method or path", name);
    if (matches("^(host|connection|content[-_]length|transfer[-_]encoding|upgrade|accept[-_]"
                "encoding)\\z",
                name))
        return fail(error, ERROR_INVALID, "the header %s is set by hutch itself", name);
    return fits_a_header(text) ||
           fail(error, ERROR_INVALID, "the header %s must be one line of text", name);
}

char *value_clean(const char *value, GError **error)
{
    size_t mark = g_str_has_prefix(value, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_autofree char *clean = g_strstrip(g_strdup(value + mark));

    if (!*clean)
        fail(error, ERROR_INVALID, "the value is empty");
    else if (strlen(clean) > SECRET_MAX_BYTES)
        fail(error, ERROR_TOO_LARGE, "the value is larger than %d KiB", SECRET_MAX_BYTES / 1024);
    else if (!fits_a_header(clean))
        fail(error, ERROR_INVALID, "the value must be one line of text, as it goes into a header");
    else
        return g_steal_pointer(&clean);
    return NULL;
}

static bool set_header(json_object *policy, const SecretPolicySpec *spec, GError **error)
{
    const char *usual = spec->basic_user ? "Authorization: Basic {}" : "Authorization: Bearer {}";
    g_auto(GStrv) parts = g_strsplit(spec->header ?: usual, ":", 2);

    if (g_strv_length(parts) != 2 || !strstr(parts[1], VALUE_MARK) ||
        strstr(strstr(parts[1], VALUE_MARK) + 1, VALUE_MARK) || strlen(parts[1]) > MAX_TEXT_BYTES)
        return fail(error, ERROR_INVALID,
                    "write the header as in '%s', with one {} where the value goes", usual);
    if (!header_check(g_strstrip(parts[0]), g_strstrip(parts[1]), error))
        return false;
    if (spec->basic_user && !matches("^[^:\\x00-\\x1f]{1,200}\\z", spec->basic_user))
        return fail(error, ERROR_INVALID, "the user's name must be short, and have no ':'");

    g_autofree char *header = g_strjoinv(": ", parts);
    message_set_string(policy, "header", header);
    message_set_string(policy, "basic_user", spec->basic_user);
    return true;
}

static bool set_variable(json_object *policy, const char *name, const char *asked, GError **error)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), ".-", '_');
    g_autofree char *usual = g_strconcat(g_ascii_isdigit(*name) ? "_" : "", upper, NULL);

    message_set_string(policy, "env", asked ?: usual);
    return matches("^[a-z_][a-z0-9_]{0,99}\\z", asked ?: usual) ||
           fail(error, ERROR_INVALID, "'%.100s' is not a valid name for a variable",
                asked ?: usual);
}

static char *clean_method(const char *text, GError **error)
{
    if (matches("^[a-z-]{1,20}\\z", text))
        return g_ascii_strup(text, -1);
    fail(error, ERROR_INVALID, "'%.100s' is not an HTTP method, such as GET", text);
    return NULL;
}

static char *clean_path(const char *text, GError **error)
{
    if (matches("^/[^*?#\\x00-\\x20]{0,1000}\\*?\\z", text))
        return g_strdup(text);
    fail(error, ERROR_INVALID,
         "'%.100s' is not a valid path: a path starts with /, has no query, and has a * only at "
         "its end",
         text);
    return NULL;
}

static bool set_rules(json_object *policy, const char *member, json_object *given,
                      char *(*clean)(const char *, GError **), GError **error)
{
    size_t count = given ? json_object_array_length(given) : 0;
    json_object *rules = count ? message_add_array(policy, member) : NULL;

    if (count > MAX_RULES)
        return fail(error, ERROR_TOO_LARGE, "a secret has %d %s at most", MAX_RULES, member);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *rule =
            clean(json_object_get_string(json_object_array_get_idx(given, i)), error);

        if (!rule)
            return false;
        json_object_array_add(rules, json_object_new_string(rule));
    }
    return true;
}

json_object *secret_policy_new(const char *name, const SecretPolicySpec *spec, GError **error)
{
    auto_json json_object *policy = json_object_new_object();
    g_autofree char *host = g_strstrip(g_ascii_strdown(spec->host, -1));

    message_set_string(policy, "host", host);
    return secret_host_parse(host, &(SecretHost){0}, error) && set_header(policy, spec, error) &&
                   set_variable(policy, name, spec->env, error) &&
                   set_rules(policy, "methods", spec->methods, clean_method, error) &&
                   set_rules(policy, "paths", spec->paths, clean_path, error)
               ? g_steal_pointer(&policy)
               : NULL;
}

bool secret_policy_host(json_object *policy, SecretHost *secret_host)
{
    return secret_host_parse(message_string(policy, "host", ""), secret_host, NULL);
}

/* A request's path arrives with its non-ASCII bytes percent-encoded, so the rule's are too. */
static gboolean path_is_under(const void *rule_text, const void *path_text)
{
    g_autofree char *rule = g_uri_escape_string(rule_text, ASCII_PUNCTUATION, FALSE);
    const char *path = path_text;
    size_t length = strcspn(rule, "*");

    return strncmp(rule, path, length) == 0 &&
           (rule[length] || rule[length - 1] == '/' || !path[length] || path[length] == '/');
}

static bool some_rule_matches(json_object *rules, GEqualFunc matches_rule, const char *text)
{
    for (size_t i = 0; i < json_object_array_length(rules); i++)
        if (matches_rule(json_object_get_string(json_object_array_get_idx(rules, i)), text))
            return true;
    return false;
}

bool secret_policy_allows(json_object *policy, json_object *question)
{
    json_object *methods = message_member(policy, "methods", json_type_array);
    json_object *paths = message_member(policy, "paths", json_type_array);
    const char *method = message_string(question, "method", "");

    /* TRACE asks for an echo. */
    if (g_str_equal(method, "TRACE") ||
        ((methods || paths) && message_bool(question, "ambiguous", true)))
        return false;
    return (!methods || some_rule_matches(methods, g_str_equal, method)) &&
           (!paths ||
            some_rule_matches(paths, path_is_under, message_string(question, "path", "")));
}

char *secret_policy_header_name(json_object *policy)
{
    const char *header = message_string(policy, "header", "");

    return g_strndup(header, strcspn(header, ":"));
}

char *secret_policy_encode(json_object *policy, const char *value)
{
    const char *user = message_string(policy, "basic_user", NULL);

    if (!user)
        return g_strdup(value);

    g_autofree char *pair = g_strjoin(":", user, value, NULL);
    return g_base64_encode((const guchar *)pair, strlen(pair));
}

char *secret_policy_header_text(json_object *policy, const char *value)
{
    const char *header = message_string(policy, "header", "");
    GString *text = g_string_new(header + strcspn(header, ":"));
    g_autofree char *encoded = secret_policy_encode(policy, value);

    g_string_erase(text, 0, MIN(text->len, strlen(": ")));
    g_string_replace(text, VALUE_MARK, encoded, 1);
    return g_string_free(text, FALSE);
}
