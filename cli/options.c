#include "cli/options.h"

#include "common/assignments.h"
#include "common/errors.h"
#include "common/quantity.h"

#include <signal.h>
#include <string.h>

enum {
    MEGABYTE = 1024 * 1024
};

bool read_flag(G_GNUC_UNUSED const char *text, json_object *values, const char *member,
               G_GNUC_UNUSED GError **error)
{
    message_set_bool(values, member, true);
    return true;
}

bool read_text(const char *text, json_object *values, const char *member, GError **error)
{
    if (*text == '\0')
        return fail(error, ERROR_INVALID, "the value is empty");
    message_set_string(values, member, text);
    return true;
}

bool read_count(const char *text, json_object *values, const char *member, GError **error)
{
    gint64 count;

    if (!g_ascii_string_to_signed(text, 10, 1, INT_MAX, &count, NULL))
        return fail(error, ERROR_INVALID, "'%s' is not a whole number from 1 up", text);
    message_set_int(values, member, count);
    return true;
}

bool read_bytes(const char *text, json_object *values, const char *member, GError **error)
{
    int64_t bytes;

    if (!quantity_parse_size(text, &bytes, error))
        return false;
    message_set_int(values, member, bytes);
    return true;
}

bool read_megabytes(const char *text, json_object *values, const char *member, GError **error)
{
    int64_t bytes;

    if (!quantity_parse_size(text, &bytes, error))
        return false;
    message_set_int(values, member, (bytes + MEGABYTE - 1) / MEGABYTE);
    return true;
}

bool read_duration(const char *text, json_object *values, const char *member, GError **error)
{
    int64_t milliseconds;

    if (!quantity_parse_duration(text, &milliseconds, error))
        return false;
    message_set_int(values, member, milliseconds);
    return true;
}

bool read_signal(const char *text, json_object *values, const char *member, GError **error)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    gint64 number = 0;

    for (int signal = 1; signal < NSIG; signal++)
        if (sigabbrev_np(signal) && g_ascii_strcasecmp(sigabbrev_np(signal), name) == 0)
            number = signal;
    if (!number && !g_ascii_string_to_signed(text, 10, 1, NSIG - 1, &number, NULL))
        return fail(error, ERROR_INVALID, "'%s' is not a signal: write it like TERM or 15", text);
    message_set_int(values, member, number);
    return true;
}

bool read_repeated(const char *text, json_object *values, const char *member,
                   G_GNUC_UNUSED GError **error)
{
    json_object *list =
        message_member(values, member, json_type_array) ?: message_add_array(values, member);

    json_object_array_add(list, json_object_new_string(text));
    return true;
}

static void add_pair(json_object *values, const char *member, const char *key, const char *value)
{
    json_object *pairs = message_member(values, member, json_type_object);

    message_set_string(pairs ?: message_add_object(values, member), key, value);
}

bool read_pair(const char *text, json_object *values, const char *member, GError **error)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text)
        return fail(error, ERROR_INVALID, "'%s' is not of the form KEY=VALUE", text);

    g_autofree char *key = g_strndup(text, equals - text);
    add_pair(values, member, key, equals + 1);
    return true;
}

bool read_variable(const char *text, json_object *values, const char *member, GError **error)
{
    if (strchr(text, '='))
        return read_pair(text, values, member, error);
    if (!g_getenv(text))
        return fail(error, ERROR_INVALID, "'%s' is not set here: export it, or write %s=VALUE",
                    text, text);
    add_pair(values, member, text, g_getenv(text));
    return true;
}

bool read_variable_file(const char *text, json_object *values, const char *member, GError **error)
{
    g_autoptr(GPtrArray) assignments = assignments_load(text, error);

    for (unsigned i = 0; assignments && i < assignments->len; i++) {
        const Assignment *assignment = assignments->pdata[i];

        add_pair(values, member, assignment->key, assignment->value);
    }
    return assignments != NULL;
}

void options_copy(const Option *options, json_object *values, json_object *body)
{
    for (const Option *option = options; option->name; option++) {
        json_object *value = json_object_object_get(values, option->member);

        if (value)
            json_object_object_add(body, option->member, json_object_get(value));
    }
}
