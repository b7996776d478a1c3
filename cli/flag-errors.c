#include "cli/flag-errors.h"

#include "common/calendar.h"
#include "common/errors.h"
#include "common/quantity.h"

#include <string.h>

/* Matches a quoted member, optionally with its location and its range. Before "is no" or "is not",
 * the quoted word is the user's own text, as in "'memory_mb' is not a network rule". */
#define MENTION                                                                   \
    "(?:in (?:'\\w+'|the query|the template's description): )*'(\\w+)'(?! is no)" \
    "(?: must be a whole number from (\\d+) to (\\d+))?"

/* The options that set a member of a nested object. Their Option.member names that object. */
static const struct {
    const char *option, *member;
} inner_members[] = {
    {"allow", "allow"},
    {"deny", "deny"},
    {"connections", "max_connections"},
    {"bandwidth", "bytes_per_second"},
};

static bool fills(const Option *option, const char *member)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inner_members); i++)
        if (g_str_equal(inner_members[i].option, option->name))
            return g_str_equal(inner_members[i].member, member);
    return g_str_equal(option->member, member);
}

/* What the user types for MEMBER, or NULL. The caller frees it. */
static char *typed_name(const Command *command, const char *member)
{
    for (const Option *const *table = command->options; *table; table++)
        for (const Option *option = *table; option->name; option++)
            if (fills(option, member))
                return g_strconcat("--", option->name, NULL);
    if (g_str_has_suffix(member, "_ms") && strstr(command->usage ?: "", " DUR"))
        return g_strdup("DUR");
    return NULL;
}

static char *format_bound(const char *member, const char *digits)
{
    int64_t bound = g_ascii_strtoll(digits, NULL, 10);

    if (g_str_has_suffix(member, "_ms"))
        return bound == DAY_MS ? g_strdup("24h") : quantity_format_duration(bound);
    if (g_str_has_suffix(member, "_mb"))
        return quantity_format_size(MIN(bound, INT64_MAX >> 20) << 20);
    if (strstr(member, "bytes"))
        return quantity_format_size(bound);
    if (g_str_has_suffix(member, "_cents"))
        return g_strdup_printf("%.2f", bound / 100.0);
    return g_strdup(digits);
}

static gboolean reword_mention(const GMatchInfo *match, GString *result, void *command)
{
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    g_autofree char *name = typed_name(command, groups[1]);

    g_string_append(result, name ?: groups[0]);
    if (name && groups[2]) {
        g_autofree char *least = format_bound(groups[1], groups[2]);
        g_autofree char *most = format_bound(groups[1], groups[3]);

        g_string_append_printf(result, " must be from %s to %s", least, most);
    }
    return FALSE;
}

void flag_errors_reword(GError *error, const Command *command)
{
    if (!command || !error_is(error, ERROR_INVALID))
        return;

    g_autoptr(GRegex) mention = g_regex_new(MENTION, G_REGEX_RAW, 0, NULL);
    g_autofree char *original = error->message;

    error->message =
        g_regex_replace_eval(mention, original, -1, 0, 0, reword_mention, (void *)command, NULL);
}
