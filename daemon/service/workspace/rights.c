#include "daemon/service/workspace/rights.h"

#include <fnmatch.h>
#include <string.h>

#define ANY_DEPTH "**"

enum {
    MAX_PATTERN = 1024,
    MAX_PATTERN_PARTS = 60,
};

const char *const right_names[] = {"none", "read", "write", NULL};
const char *const side_suffixes[] = {"-wal", "-shm", "-journal", ".wal"};

typedef struct {
    Right right;
    GStrv parts;
} Rule;

struct Rights {
    Right fallback;
    Right least, most;
    GArray *rules;
    uint32_t fingerprint;
};

static void rule_clear(void *rule)
{
    g_strfreev(((Rule *)rule)->parts);
}

Rights *rights_new(Right fallback)
{
    Rights rights = {fallback, fallback, fallback, g_array_new(FALSE, FALSE, sizeof(Rule)),
                     fallback};

    g_array_set_clear_func(rights.rules, rule_clear);
    return g_memdup2(&rights, sizeof rights);
}

void rights_free(Rights *rights)
{
    g_array_unref(rights->rules);
    g_free(rights);
}

/* A pattern with no slash before its end matches at any depth. */
static GStrv parts_of(const char *pattern)
{
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    g_auto(GStrv) words = g_strsplit(pattern, "/", -1);
    const char *slash = strchr(pattern, '/');

    if (!slash || !slash[strspn(slash, "/")])
        g_strv_builder_add(parts, ANY_DEPTH);
    for (char **word = words; *word; word++)
        if (**word && !g_str_equal(*word, "."))
            g_strv_builder_add(parts, *word);
    return g_strv_builder_end(parts);
}

static bool matches_all(GStrv parts)
{
    while (*parts && g_str_equal(*parts, ANY_DEPTH))
        parts++;
    return !*parts || (g_str_equal(*parts, "*") && !parts[1]);
}

static bool check_pattern(const char *pattern, GStrv parts, GError **error)
{
    if (!*pattern || strlen(pattern) > MAX_PATTERN || g_strv_length(parts) > MAX_PATTERN_PARTS)
        return fail(error, ERROR_INVALID, "a pattern has 1 to %d bytes, in at most %d parts",
                    MAX_PATTERN, MAX_PATTERN_PARTS);
    if (*pattern == '!')
        return fail(error, ERROR_INVALID,
                    "a pattern cannot be negated: add a later rule with other access");
    if (g_ascii_isspace(*pattern) || g_ascii_isspace(pattern[strlen(pattern) - 1]))
        return fail(error, ERROR_INVALID,
                    "'%s' begins or ends with white space: write ? for it, if it is meant",
                    pattern);
    return !g_strv_contains((const char *const *)parts, "..") ||
           fail(error, ERROR_INVALID, "'%s' leads out of the workspace", pattern);
}

bool rights_add(Rights *rights, Right right, const char *pattern, GError **error)
{
    g_auto(GStrv) parts = parts_of(pattern);

    if (!check_pattern(pattern, parts, error))
        return false;
    rights->fingerprint = (rights->fingerprint ^ g_str_hash(pattern)) * 0x9e3779b1 + right * 2;
    if (matches_all(parts)) {
        rights->fallback = rights->least = rights->most = right;
        g_array_set_size(rights->rules, 0);
    } else {
        rights->least = MIN(rights->least, right);
        rights->most = MAX(rights->most, right);
        g_array_append_vals(rights->rules, &(Rule){right, g_steal_pointer(&parts)}, 1);
    }
    return true;
}

/* A conflict copy of a database's side file keeps its suffix after the mark, so that the copy can
 * be opened. */
static size_t side_suffix_length(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(side_suffixes); i++)
        if (g_str_has_suffix(name, side_suffixes[i]))
            return strlen(side_suffixes[i]);
    return 0;
}

static void drop_conflict_marks(char *name)
{
    for (char *mark; (mark = g_strrstr(name, CONFLICT_MARK)) && mark != name;) {
        const char *number = mark + strlen(CONFLICT_MARK);
        const char *ending = number + strlen(number) - side_suffix_length(number);

        if (ending == number || number + strspn(number, "0123456789-") < ending)
            return;
        memmove(mark, ending, strlen(ending) + 1);
    }
}

static GStrv names_of(const char *path)
{
    GStrv names = g_strsplit(path, "/", -1);

    for (char **name = names; *name; name++)
        drop_conflict_marks(*name);
    return names;
}

/* Bit N is set if the first N parts of a pattern match. Tracking them as a set keeps the time
 * linear. */
typedef uint64_t Positions;

#define POSITION(n) (UINT64_C(1) << (n))

static Positions skip_any_depth(GStrv parts, Positions positions)
{
    for (size_t i = 0; parts[i]; i++)
        if (positions & POSITION(i) && g_str_equal(parts[i], ANY_DEPTH))
            positions |= POSITION(i + 1);
    return positions;
}

/* Stops at the first folder that the whole pattern matches. */
static Positions follow(GStrv parts, GStrv names, bool *matched)
{
    size_t count = g_strv_length(parts);
    Positions positions = skip_any_depth(parts, POSITION(0));

    for (; *names && positions && !(positions & POSITION(count)); names++) {
        Positions next = 0;

        for (size_t i = 0; i < count; i++)
            if (positions & POSITION(i) && fnmatch(parts[i], *names, 0) == 0)
                next |= POSITION(g_str_equal(parts[i], ANY_DEPTH) ? i : i + 1);
        positions = skip_any_depth(parts, next);
    }
    *matched = positions & POSITION(count);
    return positions;
}

static Right decide(const Rights *rights, const char *path, bool or_beneath)
{
    g_auto(GStrv) names = rights->rules->len ? names_of(path) : NULL;

    for (guint i = rights->rules->len; i-- > 0;) {
        const Rule *rule = &g_array_index(rights->rules, Rule, i);
        bool matched, may_match = follow(rule->parts, names, &matched);

        if (matched || (or_beneath && may_match && rule->right != RIGHT_NONE))
            return rule->right;
    }
    return rights->fallback;
}

Right rights_at(const Rights *rights, const char *path)
{
    return decide(rights, path, false);
}

bool rights_reach_beneath(const Rights *rights, const char *path)
{
    return decide(rights, path, true) != RIGHT_NONE;
}

Right rights_least(const Rights *rights)
{
    return rights->least;
}

Right rights_most(const Rights *rights)
{
    return rights->most;
}

uint32_t rights_fingerprint(const Rights *rights)
{
    return rights->fingerprint << 1 | 1;
}
