#include "daemon/build/dockerfile/lines.h"

#include "common/text.h"
#include "daemon/build/dockerfile/words.h"

/* Returns the next line without its newline, or NULL at the end. The caller frees it. */
static char *take_line(Lines *lines)
{
    const char *start = lines->at, *end = strchrnul(start, '\n');

    if (*start == '\0')
        return NULL;
    lines->at = *end ? end + 1 : end;
    lines->number++;
    return g_strndup(start, end - start);
}

static bool apply_escape(Lines *lines, const char *value, GError **error)
{
    if (!g_str_equal(value, "\\") && !g_str_equal(value, "`"))
        return fail(error, ERROR_INVALID, "the escape character must be \\ or `");
    lines->escape = *value;
    return true;
}

/* Any other value names a BuildKit frontend for a different language. */
static bool apply_syntax(G_GNUC_UNUSED Lines *lines, const char *value, GError **error)
{
    return strstr(value, "docker/dockerfile") ||
           fail(error, ERROR_UNSUPPORTED, "only the syntax docker/dockerfile is supported");
}

static const struct {
    const char *name;
    bool (*apply)(Lines *lines, const char *value, GError **error);
} directives[] = {
    {"escape", apply_escape},
    {"syntax", apply_syntax},
    {"check", NULL},
};

/* Returns the index of LINE's directive, or -1. Modifies LINE, and points VALUE into it. */
static int find_directive(char *line, const char **value)
{
    const char *start = text_skip_space(line);
    char *equals = strchr(line, '=');

    if (*start != '#' || !equals)
        return -1;
    *equals = '\0';
    line[text_trimmed_length(line, equals - line)] = '\0';
    equals[1 + text_trimmed_length(equals + 1, strlen(equals + 1))] = '\0';
    *value = text_skip_space(equals + 1);
    for (size_t i = 0; **value && i < G_N_ELEMENTS(directives); i++)
        if (g_ascii_strcasecmp(text_skip_space(start + 1), directives[i].name) == 0)
            return i;
    return -1;
}

bool lines_take_directives(Lines *lines, GError **error)
{
    bool seen[G_N_ELEMENTS(directives)] = {0};

    lines->escape = '\\';
    for (;;) {
        Lines ahead = *lines;
        g_autofree char *line = take_line(&ahead);
        const char *value;
        int found = line ? find_directive(line, &value) : -1;

        if (found < 0)
            return true;
        *lines = ahead;
        if (seen[found])
            return fail(error, ERROR_INVALID, "the directive %s is given twice",
                        directives[found].name);
        seen[found] = true;
        if (directives[found].apply && !directives[found].apply(lines, value, error))
            return false;
    }
}

/* The next line that is neither empty nor a comment. */
static char *take_content(Lines *lines)
{
    char *line;

    while ((line = take_line(lines)) && strchr("#", *text_skip_space(line)))
        g_free(line);
    return line;
}

/* Removes the escape character that continues LINE, if there is one. A doubled escape character is
 * not a continuation. */
static bool cut_continuation(char *line, char escape)
{
    size_t length = text_trimmed_length(line, strlen(line));

    if (line[length - 1] != escape || (length > 1 && line[length - 2] == escape))
        return false;
    line[length - 1] = '\0';
    return true;
}

char *lines_take_instruction(Lines *lines, unsigned *first)
{
    g_autoptr(GString) joined = NULL;

    for (bool continued = true; continued;) {
        g_autofree char *line = take_content(lines);

        if (!line)
            break;
        if (!joined) {
            joined = g_string_new("");
            *first = lines->number;
        }
        continued = cut_continuation(line, lines->escape);
        g_string_append(joined, line);
    }
    if (!joined)
        return NULL;
    g_string_truncate(joined, text_trimmed_length(joined->str, joined->len));
    return g_strdup(text_skip_space(joined->str));
}

/* Returns the position after the next << that a shell would treat as a redirection, or NULL. */
static const char *find_redirection(const char *at)
{
    while (*at) {
        if (strncmp(at, "<<<", 3) == 0)
            at += 3;
        else if (strncmp(at, "<<", 2) == 0)
            return at + 2;
        else if (strncmp(at, "((", 2) == 0) /* arithmetic, where << is a shift */
            at = strstr(at, "))") ?: strchr(at, '\0');
        else
            at = words_skip_unit(at, '\\');
    }
    return NULL;
}

static char *take_name(const char **at, bool *quoted)
{
    GString *name = g_string_new("");
    const char *start = *at = text_skip_space(*at);

    while (text_skip_space(*at) == *at && !strchr(";&|<>()", **at))
        *at = words_skip_unit(*at, '\\');
    for (const char *letter = start; letter < *at; letter++)
        if (!strchr("'\"\\", *letter))
            g_string_append_c(name, *letter);
    *quoted = name->len != (size_t)(*at - start);
    return g_string_free(name, false);
}

static char *take_body(Lines *lines, const char *name, bool without_tabs)
{
    g_autoptr(GString) body = g_string_new("");

    for (;;) {
        g_autofree char *line = take_line(lines);
        if (!line)
            return NULL;

        const char *start = without_tabs ? line + strspn(line, "\t") : line;
        g_autofree char *trimmed = g_strndup(start, text_trimmed_length(start, strlen(start)));
        if (g_str_equal(trimmed, name))
            return g_string_free(g_steal_pointer(&body), false);
        g_string_append_c(g_string_append(body, start), '\n');
    }
}

bool lines_take_documents(Lines *lines, const char *command, GPtrArray *documents, GError **error)
{
    for (const char *at = command; (at = find_redirection(at));) {
        bool without_tabs = *at == '-', quoted;

        at += without_tabs;
        g_autofree char *name = take_name(&at, &quoted);
        if (*name == '\0')
            return fail(error, ERROR_INVALID, "<< needs the name of a here-document");

        char *body = take_body(lines, name, without_tabs);
        if (!body)
            return fail(error, ERROR_INVALID,
                        "the here-document never ends: put %.60s alone on a line, not indented",
                        name);
        g_ptr_array_add(documents, document_new(g_steal_pointer(&name), body, quoted));
    }
    return true;
}
