#include "daemon/build/dockerfile/runners.h"

#include "daemon/build/dockerfile/words.h"

#define PREFIX "hutch.run."

static bool read_runner(const char *value, GStrv *words, GError **error)
{
    if (!words_read_list(value, words, error))
        return false;
    return *words || (*value != '[' && g_shell_parse_argv(value, NULL, words, NULL)) ||
           fail(error, ERROR_INVALID, "the value must be a command, as words or as a JSON list");
}

static bool apply(const char *label, const char *value, json_object *files, GError **error)
{
    if (!g_str_has_prefix(label, PREFIX))
        return true;

    g_autofree char *extension = g_ascii_strdown(label + strlen(PREFIX) - 1, -1);
    g_auto(GStrv) words = NULL;
    if (extension[1] == '\0' || strpbrk(extension + 1, "./"))
        return fail(error, ERROR_INVALID, "the label %.60s must end in one extension, as %sgo does",
                    label, PREFIX);
    if (*value && !read_runner(value, &words, error))
        return fail_within(error, "the label %.60s", label);

    json_object_object_del(files, extension);
    if (words && *words)
        words_set_list(files, extension, words);
    return true;
}

bool runners_from_labels(json_object *labels, json_object *files, GError **error)
{
    if (!json_object_is_type(labels, json_type_object))
        return true;
    json_object_object_foreach (labels, label, value)
        if (!apply(label, json_object_get_string(value) ?: "", files, error))
            return false;
    return true;
}

bool runners_check(const char *label, const char *value, GError **error)
{
    auto_json json_object *files = json_object_new_object();

    return apply(label, value, files, error);
}
