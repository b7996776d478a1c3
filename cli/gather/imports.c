#include "cli/gather/imports.h"

#include <stdbool.h>
#include <string.h>

/* White space and comments. The bounds keep the time of a scan in proportion to the file. */
#define GAP "(?:\\s++|/\\*(?s:.{0,400}?)\\*/|//.{0,400}+\\n){0,8}+"
#define QUOTED(mark) mark "(?<text>[^" mark "\\n]{1,1000}+)" mark
#define STRING "(?|" QUOTED("\"") "|" QUOTED("'") "|" QUOTED("`") ")"

/* Lines of comments, and imports of types, often name packages that the program does not need. */
#define COMMENT_LINE "^[ \\t]*+(?://|\\*[ \\t])(?!.*?(?:\\*/|@jsx|\\$\\{)).*+"
#define TYPE_IMPORT \
    "\\b(?:import|export)\\s++type\\s++(?:\\{[^{}]*+\\}|\\*\\s*+as\\s++\\w++|\\w++)\\s*+from\\b"

#define PRAGMA "@jsxImportSource(?=\\s++(?<jsx>[^\\s*]{1,200}+))"

/* Only the first word is consumed, so that a false match cannot swallow a true one. */
#define IMPORT \
    "\\b(?<word>from|import|require)(?=" GAP "(?<call>\\(" GAP ")?" STRING "(?<plus> ?\\+)?)"

static GRegex *pattern(void)
{
    static GRegex *compiled;

    if (g_once_init_enter(&compiled))
        g_once_init_leave(&compiled, g_regex_new(COMMENT_LINE "|" TYPE_IMPORT "|" PRAGMA "|" IMPORT,
                                                 G_REGEX_RAW | G_REGEX_MULTILINE |
                                                     G_REGEX_NEWLINE_LF | G_REGEX_OPTIMIZE,
                                                 0, NULL));
    return compiled;
}

static bool has_group(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);

    return text && *text;
}

/* "./a/${b}.js" becomes "./a/" "*" ".js". */
static char *with_stars(const char *text, bool goes_on)
{
    const char *first = strstr(text, "${"), *last = first ? strrchr(first, '}') : NULL;

    return g_strdup_printf("%.*s*%s", (int)(first ? (size_t)(first - text) : strlen(text)), text,
                           last && !goes_on ? last + 1 : "");
}

static void visit_match(const GMatchInfo *match, ImportVisitor *visit, void *context)
{
    g_autofree char *jsx = g_match_info_fetch_named(match, "jsx");
    g_autofree char *word = g_match_info_fetch_named(match, "word");
    g_autofree char *text = g_match_info_fetch_named(match, "text");

    if (jsx && *jsx)
        visit(jsx, IMPORT_JSX, context);
    if (!text || !*text)
        return;

    bool goes_on = has_group(match, "plus");
    if (!has_group(match, "call") || (!goes_on && !strstr(text, "${"))) {
        visit(text, g_str_equal(word, "require") ? IMPORT_REQUIRE : IMPORT_MODULE, context);
    } else if (!g_str_equal(word, "from") &&
               (g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../"))) {
        g_autofree char *stars = with_stars(text, goes_on);

        visit(stars, IMPORT_PATTERN, context);
    }
}

void imports_scan(GBytes *code, ImportVisitor *visit, void *context)
{
    size_t length;
    const char *text = g_bytes_get_data(code, &length);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match_full(pattern(), text ?: "", length, 0, 0, &match, NULL);
         g_match_info_matches(match); g_match_info_next(match, NULL))
        visit_match(match, visit, context);
}
