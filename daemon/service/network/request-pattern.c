#include "daemon/service/network/request-pattern.h"

#include <string.h>

/* Each has a bit, and those that are not listed share the next. */
static const char *const method_names[] = {
    "GET",    "HEAD",      "POST",  "PUT",  "PATCH", "DELETE", "OPTIONS", "TRACE",  "QUERY",
    "REPORT", "PROPPATCH", "MKCOL", "COPY", "MOVE",  "LOCK",   "UNLOCK",  "SEARCH", "PROPFIND",
};

enum {
    METHOD_GET = 1 << 0,
    METHOD_HEAD = 1 << 1,
    METHOD_OTHER = 1 << G_N_ELEMENTS(method_names),
    METHOD_ANY = 2 * METHOD_OTHER - 1,

    /* A longer path counts as ambiguous. This bounds the work for one request. */
    MAX_PATH_BYTES = 8 * 1024,
    MAX_SHOWN_BYTES = 200,
};

static uint32_t method_bit(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(method_names); i++)
        if (g_ascii_strcasecmp(name, method_names[i]) == 0)
            return 1U << i;
    return METHOD_OTHER;
}

/* Decodes the escapes in TEXT, except those of NUL and of the characters in KEPT. */
static char *decode(const char *text, const char *kept)
{
    GString *decoded = g_string_new(NULL);

    for (const char *at = text; *at; at++) {
        if (*at != '%' || !g_ascii_isxdigit(at[1]) || !g_ascii_isxdigit(at[2])) {
            g_string_append_c(decoded, *at);
            continue;
        }

        int byte = 16 * g_ascii_xdigit_value(at[1]) + g_ascii_xdigit_value(at[2]);
        if (strchr(kept, byte))
            g_string_append_printf(decoded, "%%%02X", byte);
        else
            g_string_append_c(decoded, (char)byte);
        at += 2;
    }
    return g_string_free(decoded, FALSE);
}

static GStrv read_literally(const char *path)
{
    g_autofree char *decoded = decode(path + 1, "/*%");

    return g_strsplit(decoded, "/", -1);
}

/* Java's servers drop a segment's parameters, and Windows drops its final dots and spaces. */
static void trim_segment(char *segment)
{
    size_t length = strcspn(segment, ";");

    while (length > 0 && strchr(". ", segment[length - 1]))
        length--;
    segment[length] = '\0';
}

static GStrv read_leniently(const char *path)
{
    g_autofree char *decoded = decode(path + 1, "*%");
    g_autofree char *folded = g_utf8_validate(decoded, -1, NULL) ? g_utf8_casefold(decoded, -1)
                                                                 : g_ascii_strdown(decoded, -1);
    g_auto(GStrv) segments = g_strsplit_set(folded, "/\\", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();

    for (char **segment = segments; *segment; segment++) {
        trim_segment(*segment);
        if (**segment || !segment[1])
            g_strv_builder_add(kept, *segment);
    }
    return g_strv_builder_end(kept);
}

static void read_path(const char *path, GStrv segments[READING_COUNT])
{
    segments[READING_LITERAL] = read_literally(path);
    segments[READING_LENIENT] = read_leniently(path);
}

static void clear_readings(GStrv segments[READING_COUNT])
{
    for (int i = 0; i < READING_COUNT; i++)
        g_clear_pointer(&segments[i], g_strfreev);
}

char *request_path_for_display(const char *path)
{
    g_autofree char *start = g_strndup(path, MIN(strcspn(path, ";?"), MAX_SHOWN_BYTES));

    return g_uri_escape_string(start, "/:@!$&()+=%", FALSE);
}

/* Some servers decode twice, and all go up at "..". */
static bool may_lead_anywhere(const char *path)
{
    g_autofree char *decoded = decode(path, "");

    return strchr(decoded, '%') || strstr(decoded, "/..") || strstr(decoded, "\\..");
}

OutboundRequest outbound_request_parse(RequestLine line)
{
    OutboundRequest request = {line.overrides_method ? METHOD_ANY : method_bit(line.method), {0}};

    if (!line.is_ambiguous && line.path[0] == '/' && strlen(line.path) <= MAX_PATH_BYTES &&
        !may_lead_anywhere(line.path))
        read_path(line.path, request.segments);
    return request;
}

void outbound_request_clear(OutboundRequest *request)
{
    clear_readings(request->segments);
}

/* Returns 0 if any of them is unknown. */
static uint32_t parse_methods(const char *text)
{
    g_auto(GStrv) names = g_strsplit(text, "|", -1);
    uint32_t methods = 0;

    for (char **name = names; *name; name++)
        methods |= method_bit(*name);
    if (methods & METHOD_OTHER)
        return 0;
    return methods & METHOD_GET ? methods | METHOD_HEAD : methods;
}

bool request_pattern_is_methods(const char *text)
{
    return parse_methods(text) != 0;
}

static bool check_segments(GStrv segments, GError **error)
{
    for (char **segment = segments; *segment; segment++) {
        if (!**segment || g_str_equal(*segment, ".") || g_str_has_prefix(*segment, ".."))
            return fail(error, ERROR_INVALID, "write the path without '//', '.' and '..'");
        if (strchr(*segment, '*') != strrchr(*segment, '*'))
            return fail(error, ERROR_INVALID,
                        "each part of a path takes one * at most, which matches no '/'");
        if (strstr(*segment, "%25"))
            return fail(error, ERROR_INVALID, "servers disagree on %%25, so no rule can match it");
    }
    return true;
}

/* A final slash, and the two stars that other tools want there, mean what one star does. */
static char *with_plain_ending(const char *path)
{
    g_autofree char *start = g_strndup(path, strlen(path) - g_str_has_suffix(path, "/**"));

    return g_strconcat(start, g_str_has_suffix(start, "/") ? "*" : "", NULL);
}

bool request_pattern_parse(const char *methods, const char *path, RequestPattern *pattern,
                           GError **error)
{
    g_autofree char *plain = with_plain_ending(path ?: "/");

    *pattern = (RequestPattern){.methods = methods ? parse_methods(methods) : METHOD_ANY};
    if (!pattern->methods)
        return fail(error, ERROR_INVALID,
                    "before the host comes a method such as GET, several such as GET|POST, or "
                    "the word passthrough");
    if (strpbrk(plain, "?#"))
        return fail(error, ERROR_INVALID, "rules do not see a query: end the path before its '?'");
    read_path(g_str_equal(plain, "/*") ? "/" : plain, pattern->segments);
    return check_segments(pattern->segments[READING_LITERAL], error);
}

void request_pattern_clear(RequestPattern *pattern)
{
    clear_readings(pattern->segments);
}

/* SEGMENT may have a star of its own, which then only the pattern's star can match. */
static bool matches_segment(const char *pattern, const char *segment)
{
    const char *star = strchr(pattern, '*');

    if (!star)
        return g_str_equal(pattern, segment);
    return strlen(segment) >= strlen(pattern) - 1 &&
           strncmp(segment, pattern, star - pattern) == 0 && g_str_has_suffix(segment, star + 1);
}

static bool matches_start(GStrv pattern, GStrv segments)
{
    for (; *pattern; pattern++, segments++)
        if (!*segments || !matches_segment(*pattern, *segments))
            return false;
    return true;
}

static int count_matches(const RequestPattern *pattern, const GStrv segments[READING_COUNT])
{
    int count = 0;

    for (int i = 0; i < READING_COUNT; i++)
        count += matches_start(pattern->segments[i], segments[i]);
    return count;
}

bool request_pattern_must_match(const RequestPattern *pattern, const OutboundRequest *request)
{
    if (request->method & ~pattern->methods)
        return false;
    if (!request->segments[READING_LITERAL])
        return !*pattern->segments[READING_LITERAL];
    return count_matches(pattern, request->segments) == READING_COUNT;
}

bool request_pattern_may_match(const RequestPattern *pattern, const OutboundRequest *request)
{
    return (request->method & pattern->methods) &&
           (!request->segments[READING_LITERAL] || count_matches(pattern, request->segments) > 0);
}

uint32_t request_pattern_covered_methods(const RequestPattern *outer, const RequestPattern *inner)
{
    return count_matches(outer, inner->segments) == READING_COUNT ? outer->methods : 0;
}
