#include "common/assignments.h"

#include "common/errors.h"
#include "common/text.h"

#include <string.h>

#define KEY_START G_CSET_a_2_z G_CSET_A_2_Z "_"
#define KEY_REST KEY_START G_CSET_DIGITS ".-"

/* A place in valid UTF-8 whose lines end in "\n". */
typedef struct {
    const char *at;
    unsigned line;
} Cursor;

static void assignment_free(void *pointer)
{
    Assignment *assignment = pointer;

    g_free(assignment->key);
    g_free(assignment->value);
    g_free(assignment);
}

static bool at_line_end(const Cursor *cursor)
{
    return *cursor->at == '\n' || *cursor->at == '\0';
}

/* Blanks include the no-break spaces that come with text copied from a web page. */
static bool skip_blanks(Cursor *cursor)
{
    const char *start = cursor->at;

    while (!at_line_end(cursor) && g_unichar_isspace(g_utf8_get_char(cursor->at)))
        cursor->at = g_utf8_next_char(cursor->at);
    return cursor->at != start;
}

/* Moves to the next line if only blanks and a comment are left on this one. */
static bool finish_line(Cursor *cursor)
{
    skip_blanks(cursor);
    if (*cursor->at == '#')
        cursor->at = strchrnul(cursor->at, '\n');
    if (!at_line_end(cursor))
        return false;
    cursor->at += *cursor->at == '\n';
    cursor->line++;
    return true;
}

static void skip_export(Cursor *cursor)
{
    if (g_ascii_strncasecmp(cursor->at, "export", strlen("export")) != 0)
        return;

    Cursor after = {cursor->at + strlen("export"), cursor->line};
    if (skip_blanks(&after) && *after.at != '=')
        *cursor = after;
}

static bool take_key(Cursor *cursor, char **key, GError **error)
{
    skip_export(cursor);
    if (cursor->at[strcspn(cursor->at, "=\n")] != '=')
        return fail(error, ERROR_INVALID,
                    "there is no '=': write KEY=VALUE, and quote a value that spans lines");

    size_t length = strspn(cursor->at, KEY_START) ? strspn(cursor->at, KEY_REST) : 0;
    *key = g_strndup(cursor->at, length);
    cursor->at += length;
    skip_blanks(cursor);
    if (length == 0 || *cursor->at != '=')
        return fail(error, ERROR_INVALID,
                    "the name before '=' must start with a letter or '_', and hold only letters, "
                    "digits, '_', '.' and '-'");
    cursor->at++;
    return true;
}

/* A '#' starts a comment only after a blank, so that colours and URLs keep theirs. */
static char *take_plain(Cursor *cursor)
{
    Cursor ahead = *cursor;

    skip_blanks(&ahead);
    const char *start = ahead.at;
    for (ahead = *cursor;; *cursor = ahead) {
        bool after_blank = skip_blanks(&ahead);

        if (at_line_end(&ahead) || (after_blank && *ahead.at == '#'))
            return g_strndup(start, MAX(cursor->at - start, 0));
        ahead.at = g_utf8_next_char(ahead.at);
    }
}

/* What a backslash and LETTER stand for, or 0 if they stand for themselves. */
static char unescape(char letter)
{
    static const char letters[] = "nrt\"\\$";
    static const char meanings[] = "\n\r\t\"\\$";

    return meanings[strchrnul(letters, letter) - letters];
}

static bool take_quoted(Cursor *cursor, char **value, GError **error)
{
    g_autoptr(GString) text = g_string_new("");
    char quote = *cursor->at++;

    for (; *cursor->at != quote; cursor->at++) {
        if (*cursor->at == '\0')
            return fail(error, ERROR_INVALID, "the quote %c is never closed", quote);
        cursor->line += *cursor->at == '\n';
        if (quote == '"' && *cursor->at == '\\' && unescape(cursor->at[1]))
            g_string_append_c(text, unescape(*++cursor->at));
        else
            g_string_append_c(text, *cursor->at);
    }
    cursor->at++;
    *value = g_strdup(text->str);
    return true;
}

static bool take_value(Cursor *cursor, char **value, GError **error)
{
    Cursor start = *cursor;

    skip_blanks(&start);
    if (g_unichar_type(g_utf8_get_char(start.at)) == G_UNICODE_INITIAL_PUNCTUATION)
        return fail(error, ERROR_INVALID,
                    "the value starts with a typographic quote: use straight quotes");
    if (*start.at != '"' && *start.at != '\'') {
        *value = take_plain(cursor);
        return true;
    }
    *cursor = start;
    return take_quoted(cursor, value, error);
}

static bool take_assignment(Cursor *cursor, Assignment *assignment, GError **error)
{
    assignment->line = cursor->line;
    if (!take_key(cursor, &assignment->key, error) ||
        !take_value(cursor, &assignment->value, error))
        return false;
    return finish_line(cursor) ||
           fail(error, ERROR_INVALID,
                "text follows the closing quote on line %u: quote the whole value", cursor->line);
}

static bool take_all(const char *text, GPtrArray *assignments, GError **error)
{
    Cursor cursor = {text, 1};

    while (*cursor.at != '\0') {
        /* A byte order mark may start any line, because files get concatenated. */
        if (strncmp(cursor.at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            cursor.at += strlen(BYTE_ORDER_MARK);
        if (finish_line(&cursor))
            continue;

        Assignment *assignment = g_new0(Assignment, 1);
        g_ptr_array_add(assignments, assignment);
        if (!take_assignment(&cursor, assignment, error))
            return fail_within(error, "line %u", assignment->line);
    }
    return true;
}

GPtrArray *assignments_parse(const char *text, size_t length, GError **error)
{
    if (length > ASSIGNMENTS_MAX_SIZE) {
        fail(error, ERROR_TOO_LARGE, "it is larger than the limit of 1 MiB");
        return NULL;
    }

    g_autofree char *plain = text_normalize(text, length, error);
    g_autoptr(GPtrArray) assignments = g_ptr_array_new_with_free_func(assignment_free);
    if (!plain || !take_all(plain, assignments, error))
        return NULL;
    return g_steal_pointer(&assignments);
}

GPtrArray *assignments_load(const char *path, GError **error)
{
    g_autoptr(GBytes) text = text_read(path, ASSIGNMENTS_MAX_SIZE, error);
    if (!text)
        return NULL;

    GPtrArray *assignments =
        assignments_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
    if (!assignments)
        fail_within(error, "%s", path);
    return assignments;
}
