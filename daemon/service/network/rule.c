#include "daemon/service/network/rule.h"

#include <string.h>

#define PASSTHROUGH "passthrough"
#define SPACES " \t\r\n"

enum {
    MAX_RULE_LENGTH = 1000
};

typedef struct {
    const char *name;
    const char *hosts;     /* what it denies */
    const char *downloads; /* what it allows */
} Preset;

static const Preset presets[] = {
    {RULE_INTERNET, "*", "*"},
    {"pip", "pypi.org:443 files.pythonhosted.org:443",
     "GET pypi.org:443, GET files.pythonhosted.org:443"},
    {"npm", "registry.npmjs.org:443 registry.yarnpkg.com:443",
     "GET registry.npmjs.org:443, POST registry.npmjs.org:443/-/npm/v1/security,"
     "GET registry.yarnpkg.com:443, POST registry.yarnpkg.com:443/-/npm/v1/security"},
    {"apt",
     "deb.debian.org:80 deb.debian.org:443 security.debian.org:80 security.debian.org:443 "
     "archive.ubuntu.com:80 archive.ubuntu.com:443 security.ubuntu.com:80 security.ubuntu.com:443",
     "GET deb.debian.org:80, GET deb.debian.org:443,"
     "GET security.debian.org:80, GET security.debian.org:443,"
     "GET archive.ubuntu.com:80, GET archive.ubuntu.com:443,"
     "GET security.ubuntu.com:80, GET security.ubuntu.com:443"},
    /* Git fetches by POST. LFS asks by POST where objects are, but uploads them by PUT. */
    {"github", "github.com:22 github.com:443 *.github.com:443 *.githubusercontent.com:443",
     "GET github.com:443, GET *.github.com:443, GET *.githubusercontent.com:443,"
     "POST github.com:443/*/*/git-upload-pack, POST github.com:443/*/*/info/lfs/objects/batch,"
     "POST gist.github.com:443/*/git-upload-pack, POST gist.github.com:443/*/*/git-upload-pack"},
};

static const Preset *find_preset(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++)
        if (g_str_equal(name, presets[i].name))
            return &presets[i];
    return NULL;
}

static bool is_passthrough(const char *word)
{
    return g_ascii_strcasecmp(word, PASSTHROUGH) == 0;
}

static bool comes_before_host(const char *word)
{
    return is_passthrough(word) || request_pattern_is_methods(word);
}

static GStrv split_words(const char *text)
{
    g_auto(GStrv) pieces = g_strsplit_set(text, SPACES, -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    for (char **piece = pieces; *piece; piece++)
        if (**piece)
            g_strv_builder_add(words, *piece);
    return g_strv_builder_end(words);
}

/* Returns the path in HOST[:PORTS][/PATH], or its end. The length of a range is no path. */
static const char *find_path(const char *target)
{
    const char *slash = strchrnul(target[0] == '[' ? strchrnul(target, ']') : target, '/');
    g_autofree char *host = g_strndup(target, slash - target);
    size_t digits = *slash ? strspn(slash + 1, G_CSET_DIGITS) : 0;
    IpAddress address;

    if (digits > 0 && strchr(":/", slash[1 + digits]) && address_parse(host, &address))
        return strchrnul(slash + 1, '/');
    return slash;
}

/* A space in a mistyped path must not start a rule for another host. */
static bool are_whole_rules(GStrv words)
{
    for (char **word = words; *word; word++)
        if (comes_before_host(*word) || *find_path(*word))
            return false;
    return true;
}

GStrv rule_split_list(const char *list)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    g_autoptr(GStrvBuilder) rules = g_strv_builder_new();

    for (char **item = items; *item; item++) {
        g_auto(GStrv) words = split_words(*item);

        if (are_whole_rules(words))
            g_strv_builder_addv(rules, (const char **)words);
        else
            g_strv_builder_add(rules, g_strstrip(*item));
    }
    return g_strv_builder_end(rules);
}

/* Only a path keeps its case. */
static char *normalize_word(const char *word)
{
    if (request_pattern_is_methods(word))
        return g_ascii_strup(word, -1);

    const char *path = find_path(word);
    g_autofree char *host = g_ascii_strdown(word, path - word);
    return g_strconcat(host, path, NULL);
}

char *rule_normalize(const char *text)
{
    g_auto(GStrv) words = split_words(text);

    for (char **word = words; *word; word++) {
        g_autofree char *given = *word;

        *word = normalize_word(given);
    }
    return g_strjoinv(" ", words);
}

/* A word alone is far more often a mistyped preset than a host. */
static bool check_host(const char *host, GError **error)
{
    if (strpbrk(host, ".:*") || g_str_equal(host, "localhost"))
        return true;
    if (!*host)
        return fail(error, ERROR_INVALID, "it needs a host, as in 'GET example.com/path'");
    if (comes_before_host(host))
        return fail(error, ERROR_INVALID,
                    "a host must follow in the same argument, as in 'GET|POST example.com' or "
                    "'" PASSTHROUGH " example.com'");
    if (find_preset(host))
        return fail(error, ERROR_INVALID, "a preset stands alone: write a host, or * for any");
    return fail(error, ERROR_INVALID,
                "it is no method, the presets are internet, pip, npm, apt and github, and a host "
                "without a dot needs a port");
}

/* PREFIX is the word before TARGET, or NULL. */
static bool parse_clause(const char *prefix, const char *target, Clause *clause, GError **error)
{
    const char *path = find_path(target);
    g_autofree char *host = g_strndup(target, path - target);
    bool passes = prefix && is_passthrough(prefix);

    if (g_str_has_suffix(host, ":") && g_str_has_prefix(path, "//"))
        return fail(error, ERROR_INVALID, "leave out the scheme, as in example.com:443/path");
    if (passes && *path)
        return fail(error, ERROR_INVALID, "hutch sees no path in TLS that it passes through");
    clause->kind = passes            ? CLAUSE_PASSTHROUGH
                   : prefix || *path ? CLAUSE_REQUESTS
                                     : CLAUSE_CONNECTIONS;
    return request_pattern_parse(passes ? NULL : prefix, *path ? path : NULL, &clause->requests,
                                 error) &&
           check_host(host, error) && pattern_parse(host, &clause->where, error);
}

static bool parse_words(const char *text, Clause *clause, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    guint count = g_strv_length(words);

    if (count > 2)
        return fail(error, ERROR_INVALID,
                    "write [METHOD|METHOD] HOST[:PORT][/PATH], with commas between rules. In a "
                    "path, a space is %%20");
    return parse_clause(count == 2 ? words[0] : NULL, count ? words[count - 1] : "", clause, error);
}

bool rule_parse(const char *text, bool denies, Rule *rule, GError **error)
{
    *rule = (Rule){0};
    if (strlen(text) > MAX_RULE_LENGTH)
        return fail(error, ERROR_INVALID, "it is longer than %d bytes", MAX_RULE_LENGTH);
    if (!g_utf8_validate(text, -1, NULL))
        return fail(error, ERROR_INVALID, "it is not UTF-8");
    rule->text = rule_normalize(text);
    for (const char *at = rule->text; *at; at++)
        if (g_ascii_iscntrl(*at))
            return fail(error, ERROR_INVALID, "it has a control character");

    const Preset *preset = find_preset(rule->text);
    g_auto(GStrv) clauses = preset ? rule_split_list(denies ? preset->hosts : preset->downloads)
                                   : g_strdupv((char *[]){rule->text, NULL});
    rule->is_preset = preset != NULL;
    rule->count = g_strv_length(clauses);
    rule->clauses = g_new0(Clause, rule->count);
    for (size_t i = 0; i < rule->count; i++)
        if (!parse_words(clauses[i], &rule->clauses[i], error))
            return false;
    return true;
}

void rule_clear(Rule *rule)
{
    for (size_t i = 0; i < rule->count; i++)
        request_pattern_clear(&rule->clauses[i].requests);
    g_free(rule->clauses);
    g_free(rule->text);
}
