#include "daemon/service/secret/secret-policy.h"

#define BLANK "{}"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Those that egress/request.c distrusts in a guest's request. To many servers '_' is '-'. */
#define STEERING_HEADERS                                                  \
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

bool secret_host_parse(const char *text, SecretHost *recipient, GError **error)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    Pattern *pattern = &recipient->pattern;

    recipient->tls = !g_str_has_prefix(lower, "http://");

    char *host =
        !recipient->tls || g_str_has_prefix(lower, "https://") ? strchr(lower, '/') + 2 : lower;
    char *slash = strchr(host, '/');
    if (slash && slash[1])
        return fail(error, ERROR_INVALID, "'%.100s' is more than a host: give a path by itself",
                    text);
    if (slash)
        *slash = '\0';
    if (!pattern_parse(host, pattern, error))
        return false;
    if (pattern->first_port <= 1 && pattern->last_port == MAX_PORT)
        pattern->first_port = pattern->last_port = recipient->tls ? 443 : 80;
    return (is_one_server_or_domain(pattern) && pattern->first_port == pattern->last_port) ||
           fail(error, ERROR_INVALID,
                "'%.100s' is too wide: name one host or *.DOMAIN, and one port", text);
}

bool secret_host_matches(const SecretHost *recipient, const Destination *destination, bool tls)
{
    return recipient->tls == tls && pattern_matches(&recipient->pattern, destination);
}

char *secret_host_rule(const SecretHost *recipient)
{
    const Pattern *pattern = &recipient->pattern;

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
    if (matches(STEERING_HEADERS, name))
        return fail(error, ERROR_INVALID,
                    "the header %s could change a request's host, method or path", name);
    if (matches("^(host|connection|content[-_]length|transfer[-_]encoding|upgrade|accept[-_]"
                "encoding)\\z",
                name))
        return fail(error, ERROR_INVALID, "the header %s is hutch's own to write", name);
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

static bool set_header(json_object *terms, const SecretPolicySpec *spec, GError **error)
{
    const char *usual = spec->basic_user ? "Authorization: Basic {}" : "Authorization: Bearer {}";
    g_auto(GStrv) parts = g_strsplit(spec->header ?: usual, ":", 2);

    if (g_strv_length(parts) != 2 || !strstr(parts[1], BLANK) ||
        strstr(strstr(parts[1], BLANK) + 1, BLANK) || strlen(parts[1]) > MAX_TEXT_BYTES)
        return fail(error, ERROR_INVALID,
                    "write the header as in '%s', with one {} where the value goes", usual);
    if (!header_check(g_strstrip(parts[0]), g_strstrip(parts[1]), error))
        return false;
    if (spec->basic_user && !matches("^[^:\\x00-\\x1f]{1,200}\\z", spec->basic_user))
        return fail(error, ERROR_INVALID, "the user's name must be short, and have no ':'");

    g_autofree char *header = g_strjoinv(": ", parts);
    message_set_string(terms, "header", header);
    message_set_string(terms, "basic_user", spec->basic_user);
    return true;
}

static bool set_variable(json_object *terms, const char *name, const char *asked, GError **error)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name, -1), ".-", '_');
    g_autofree char *usual = g_strconcat(g_ascii_isdigit(*name) ? "_" : "", upper, NULL);

    message_set_string(terms, "env", asked ?: usual);
    return matches("^[a-z_][a-z0-9_]{0,99}\\z", asked ?: usual) ||
           fail(error, ERROR_INVALID, "'%.100s' is no name for a variable", asked ?: usual);
}

static char *clean_method(const char *text, GError **error)
{
    if (matches("^[a-z-]{1,20}\\z", text))
        return g_ascii_strup(text, -1);
    fail(error, ERROR_INVALID, "'%.100s' is no method: name one, such as GET", text);
    return NULL;
}

static char *clean_path(const char *text, GError **error)
{
    if (matches("^/[^*?#\\x00-\\x20]{0,1000}\\*?\\z", text))
        return g_strdup(text);
    fail(error, ERROR_INVALID,
         "'%.100s' is no path: it starts with /, has no query, and has a * only at its end", text);
    return NULL;
}

static bool set_rules(json_object *terms, const char *member, json_object *given,
                      char *(*clean)(const char *, GError **), GError **error)
{
    size_t count = given ? json_object_array_length(given) : 0;
    json_object *rules = count ? message_add_array(terms, member) : NULL;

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

json_object *terms_new(const char *name, const SecretPolicySpec *spec, GError **error)
{
    auto_json json_object *terms = json_object_new_object();
    g_autofree char *host = g_strstrip(g_ascii_strdown(spec->host, -1));

    message_set_string(terms, "host", host);
    return secret_host_parse(host, &(SecretHost){0}, error) && set_header(terms, spec, error) &&
                   set_variable(terms, name, spec->env, error) &&
                   set_rules(terms, "methods", spec->methods, clean_method, error) &&
                   set_rules(terms, "paths", spec->paths, clean_path, error)
               ? g_steal_pointer(&terms)
               : NULL;
}

bool terms_recipient(json_object *terms, SecretHost *recipient)
{
    return secret_host_parse(message_string(terms, "host", ""), recipient, NULL);
}

static gboolean path_is_under(const void *rule_text, const void *path_text)
{
    const char *rule = rule_text, *path = path_text;
    size_t length = strcspn(rule, "*");

    return strncmp(rule, path, length) == 0 &&
           (rule[length] || rule[length - 1] == '/' || !path[length] || path[length] == '/');
}

static bool some_rule_admits(json_object *rules, GEqualFunc admits, const char *text)
{
    for (size_t i = 0; i < json_object_array_length(rules); i++)
        if (admits(json_object_get_string(json_object_array_get_idx(rules, i)), text))
            return true;
    return false;
}

bool terms_admit(json_object *terms, json_object *question)
{
    json_object *methods = message_member(terms, "methods", json_type_array);
    json_object *paths = message_member(terms, "paths", json_type_array);
    const char *method = message_string(question, "method", "");

    /* TRACE asks for an echo. */
    if (g_str_equal(method, "TRACE") ||
        ((methods || paths) && message_bool(question, "ambiguous", true)))
        return false;
    return (!methods || some_rule_admits(methods, g_str_equal, method)) &&
           (!paths || some_rule_admits(paths, path_is_under, message_string(question, "path", "")));
}

char *terms_header_name(json_object *terms)
{
    const char *header = message_string(terms, "header", "");

    return g_strndup(header, strcspn(header, ":"));
}

char *terms_encode(json_object *terms, const char *value)
{
    const char *user = message_string(terms, "basic_user", NULL);

    if (!user)
        return g_strdup(value);

    g_autofree char *pair = g_strjoin(":", user, value, NULL);
    return g_base64_encode((const guchar *)pair, strlen(pair));
}

char *terms_header_text(json_object *terms, const char *value)
{
    const char *header = message_string(terms, "header", "");
    GString *text = g_string_new(header + strcspn(header, ":"));
    g_autofree char *encoded = terms_encode(terms, value);

    g_string_erase(text, 0, MIN(text->len, strlen(": ")));
    g_string_replace(text, BLANK, encoded, 1);
    return g_string_free(text, FALSE);
}
