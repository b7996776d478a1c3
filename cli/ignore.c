#include "cli/ignore.h"

#include "common/errors.h"
#include "common/text.h"

#include <fnmatch.h>
#include <locale.h>
#include <string.h>

#define ANY_DIRECTORIES "**"

typedef struct {
    GStrv parts; /* between the slashes */
    bool is_exception;
} Rule;

struct Ignore {
    GArray *rules;
    locale_t utf8; /* in which ? is a character, and not a byte */
};

typedef enum {
    MATCH_NONE,
    MATCH_BENEATH, /* not this path, but perhaps a longer one */
    MATCH_WHOLE,   /* this path, or one of its parents */
} Match;

static void rule_clear(void *rule)
{
    g_strfreev(((Rule *)rule)->parts);
}

static bool has_open_bracket(const char *pattern)
{
    bool open = false;

    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '[' || *at == ']')
            open = *at == '[';
    }
    return open;
}

static GStrv split_pattern(const char *pattern)
{
    g_autofree char *rooted = g_strconcat("/./", pattern, NULL);
    g_autofree char *clean = g_canonicalize_filename(rooted, "/");
    g_auto(GStrv) written = g_strsplit(clean + 1, "/", -1);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();

    for (char **part = written; *part; part++) {
        bool is_any = g_str_equal(*part, ANY_DIRECTORIES);

        /* A trailing ** needs at least one name. A ** before a suffix such as ".log" matches at
         * every depth. */
        if (is_any && !part[1])
            g_strv_builder_add(parts, "*");
        else if (!is_any && g_str_has_prefix(*part, ANY_DIRECTORIES))
            g_strv_builder_add_many(parts, ANY_DIRECTORIES, *part + 1, NULL);
        else
            g_strv_builder_add(parts, *part);
    }
    return g_strv_builder_end(parts);
}

static bool add_rule(Ignore *ignore, char *line, GError **error)
{
    /* A byte order mark may start any line, because files get concatenated. */
    if (g_str_has_prefix(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    line[text_trimmed_length(line, strlen(line))] = '\0';
    const char *pattern = text_skip_space(line);
    bool is_exception = *pattern == '!';

    if (*line == '#' || *pattern == '\0')
        return true;
    pattern = text_skip_space(pattern + is_exception);
    if (*pattern == '\0')
        return fail(error, ERROR_INVALID, "a pattern must follow the !");
    if (has_open_bracket(pattern))
        return fail(error, ERROR_INVALID, "a [ is never closed: write \\[ for the character");
    if (ignore->rules->len == IGNORE_MAX_RULES)
        return fail(error, ERROR_TOO_LARGE, "there are more than %d patterns", IGNORE_MAX_RULES);

    Rule rule = {split_pattern(pattern), is_exception};
    if (*rule.parts)
        g_array_append_val(ignore->rules, rule);
    else
        rule_clear(&rule);
    return true;
}

Ignore *ignore_parse(const char *text, size_t length, GError **error)
{
    g_autofree char *plain = text_normalize(text, length, error);
    if (!plain)
        return NULL;

    g_autoptr(Ignore) ignore = g_new(Ignore, 1);
    *ignore = (Ignore){g_array_new(false, false, sizeof(Rule)),
                       newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)};
    g_array_set_clear_func(ignore->rules, rule_clear);

    char *rest = plain;
    for (unsigned number = 1; rest; number++) {
        if (!add_rule(ignore, strsep(&rest, "\n"), error)) {
            fail_within(error, "line %u", number);
            return NULL;
        }
    }
    return g_steal_pointer(&ignore);
}

void ignore_free(Ignore *ignore)
{
    g_array_unref(ignore->rules);
    g_clear_pointer(&ignore->utf8, freelocale);
    g_free(ignore);
}

/* After a mismatch, it is enough to let the latest ** consume one more name. */
static Match match(GStrv parts, GStrv names)
{
    GStrv retry_parts = NULL, retry_names = NULL;

    while (*parts) {
        if (g_str_equal(*parts, ANY_DIRECTORIES)) {
            retry_parts = ++parts;
            retry_names = names;
        } else if (!*names) {
            return MATCH_BENEATH;
        } else if (fnmatch(*parts, *names, 0) == 0) {
            parts++;
            names++;
        } else if (retry_parts) {
            parts = retry_parts;
            names = ++retry_names;
        } else {
            return MATCH_NONE;
        }
    }
    return MATCH_WHOLE;
}

static TreeChoice match_rules(const GArray *rules, GStrv names)
{
    TreeChoice left_out = TREE_SKIP;

    for (unsigned i = rules->len; i-- > 0;) {
        const Rule *rule = &g_array_index(rules, Rule, i);
        Match found = match(rule->parts, names);

        if (found == MATCH_WHOLE)
            return rule->is_exception ? TREE_TAKE : left_out;
        if (found == MATCH_BENEATH && rule->is_exception)
            left_out = TREE_ENTER;
    }
    return TREE_TAKE;
}

TreeChoice ignore_match(const Ignore *ignore, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    locale_t earlier = uselocale(ignore->utf8);
    TreeChoice choice = match_rules(ignore->rules, names);

    uselocale(earlier);
    return choice;
}
