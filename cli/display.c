#include "cli/display.h"

#include "common/errors.h"

#include <stdio.h>
#include <string.h>

static const struct {
    ErrorKind kind;
    const char *advice;
} next_steps[] = {
    {ERROR_SANDBOX_NOT_FOUND, "`hutch ls --all` lists the sandboxes"},
    {ERROR_SANDBOX_PAUSED, "`hutch resume ID` brings it back"},
    {ERROR_SANDBOX_EXPIRED, "--timeout and --cpu-time set how long a sandbox may run"},
    {ERROR_UNSAVED,
     "make room and try again; --force on `hutch rm` or `rollback` discards changes"},
    {ERROR_HOST_FULL, "`hutch ls` shows what is running; `hutch rm` and `hutch pause` make room"},
};

static bool acts_on_terminal(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *display_escape(const char *text)
{
    GString *safe = g_string_new("");

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool valid = g_unichar_validate(character);

        if (!valid)
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
        else if (character == '\n' || character == '\t')
            g_string_append(safe, character == '\n' ? "\\n" : "\\t");
        else if (acts_on_terminal(character))
            g_string_append_printf(safe, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        else
            g_string_append_unichar(safe, character);
        text = valid ? g_utf8_next_char(text) : text + 1;
    }
    return g_string_free(safe, FALSE);
}

G_GNUC_PRINTF(3, 0)
static void print_escaped(FILE *file, const char *prefix, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_autofree char *safe = display_escape(text);

    fprintf(file, "%s%s\n", prefix, safe);
}

void display_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_escaped(stdout, "", format, args);
    va_end(args);
}

void display_notice(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_escaped(stderr, "hutch: ", format, args);
    va_end(args);
}

void display_error(const GError *error)
{
    display_notice("%s", error->message);
    for (size_t i = 0; i < G_N_ELEMENTS(next_steps); i++)
        if (error_is(error, next_steps[i].kind))
            display_notice("%s", next_steps[i].advice);
}

/* json-c escapes only ASCII control characters. The others can occur only inside a string, so they
 * are escaped here. */
static void print_json(json_object *value, int layout)
{
    const char *text =
        json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE);
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (character != '\n' && acts_on_terminal(character))
            printf("\\u%04x", character);
        else
            fwrite(at, 1, g_utf8_next_char(at) - at, stdout);
    }
    putchar('\n');
}

void display_json(json_object *value)
{
    if (json_object_is_type(value, json_type_array) && json_object_array_length(value) == 0)
        puts("[]");
    else
        print_json(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

void display_json_line(json_object *value)
{
    print_json(value, JSON_C_TO_STRING_PLAIN);
}
