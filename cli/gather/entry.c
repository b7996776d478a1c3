#include "cli/gather/entry.h"

#include "cli/gather/selection.h"
#include "common/programs.h"
#include "common/text.h"

static const char *const usual_names[] = {"src/index", "index",      "src/main",
                                          "main",      "src/worker", "worker"};
static const char *const usual_extensions[] = {COMPILED_EXTENSIONS, JAVASCRIPT_EXTENSIONS};

static bool has_file(const char *directory, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static GBytes *read_settings(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    return has_file(directory, name) ? text_read(path, MAX_SETTINGS_BYTES, NULL) : NULL;
}

static char *member_of_json(const char *directory, const char *name, const char *member)
{
    g_autoptr(GBytes) text = read_settings(directory, name);
    auto_json json_object *settings = text ? settings_parse(text) : NULL;

    return g_strdup(message_string(settings, member, NULL));
}

/* Only what comes before the first [table] is at the top level. */
static char *main_of_toml(const char *directory)
{
    g_autoptr(GBytes) bytes = read_settings(directory, "wrangler.toml");
    g_autofree char *text =
        bytes ? text_normalize(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL) : NULL;
    g_autoptr(GRegex) pattern = g_regex_new("^[ \\t]*(?:main[ \\t]*=[ \\t]*([\"'])(.+?)\\1|\\[)",
                                            G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return text && g_regex_match(pattern, text, 0, &match) &&
                   g_match_info_get_match_count(match) > 2
               ? g_match_info_fetch(match, 2)
               : NULL;
}

/* `npm init` writes a `main` whether or not there is such a file. */
static char *main_of_package(const char *directory)
{
    static const char *const members[] = {"exports", "module", "main"};

    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        g_autofree char *name = member_of_json(directory, "package.json", members[i]);

        if (name && has_file(directory, name))
            return g_steal_pointer(&name);
    }
    return NULL;
}

static char *usual_file(const char *directory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(usual_names); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(usual_extensions); j++) {
            g_autofree char *name = g_strconcat(usual_names[i], usual_extensions[j], NULL);

            if (has_file(directory, name))
                return g_steal_pointer(&name);
        }
    }
    return NULL;
}

char *entry_of_folder(const char *directory, GError **error)
{
    char *name = member_of_json(directory, "wrangler.json", "main")
                     ?: member_of_json(directory, "wrangler.jsonc", "main")
                     ?: main_of_toml(directory) ?: main_of_package(directory)
                     ?: usual_file(directory);

    if (!name)
        fail(error, ERROR_NOT_FOUND,
             "cannot tell the main file of %s: name the file itself, or set `main` in its "
             "package.json, or call it index.js or src/index.ts",
             directory);
    return name;
}
