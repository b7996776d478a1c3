#include "cli/ignore-file.h"

#include "common/errors.h"
#include "common/text.h"

/* Matches the name without its dot, or with the extension that Notepad adds. */
#define MISSPELLING "(^|[._])(docker|container)[-_.]?ignore(\\.txt)?\\s*$"

/* Sets *PATH to the entry of DIRECTORY that is NAME in any letter case, unless it is set. */
static bool find(const char *directory, const char *name, char **path, GError **error)
{
    if (*path)
        return true;

    g_autoptr(GDir) entries = g_dir_open(directory, 0, error);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        if (g_ascii_strcasecmp(entry, name) != 0)
            continue;
        if (*path)
            return fail(error, ERROR_INVALID,
                        "%s and %s beside it differ only in letter case: keep one of them", *path,
                        entry);
        *path = g_build_filename(directory, entry, NULL);
    }
    return entries != NULL;
}

/* A prefix in such a name is a Dockerfile's name, and only that of DOCKERFILE matters. */
static bool is_misspelled(const char *entry, const char *dockerfile)
{
    g_autoptr(GRegex) regex = g_regex_new(MISSPELLING, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *owner = g_regex_replace_literal(regex, entry, -1, 0, "", 0, NULL);

    return !g_str_equal(owner, entry) && (!*owner || g_ascii_strcasecmp(owner, dockerfile) == 0);
}

static bool check_spelling(const char *directory, const char *dockerfile, GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, error);

    for (const char *entry; entries && (entry = g_dir_read_name(entries));)
        if (is_misspelled(entry, dockerfile))
            return fail(error, ERROR_INVALID,
                        "'%s' in %s would be ignored: rename it to .dockerignore, or add an "
                        "empty .dockerignore to send every file",
                        entry, directory);
    return entries != NULL;
}

static Ignore *load(const char *path, GError **error)
{
    g_autoptr(GBytes) text = text_read(path, IGNORE_MAX_SIZE, error);
    if (!text)
        return NULL;

    Ignore *ignore = ignore_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
    if (!ignore)
        fail_within(error, "%s", path);
    return ignore;
}

/* The Dockerfile's own rules take the place of the directory's. */
bool ignore_file_load(const char *directory, const char *dockerfile, Ignore **ignore,
                      GError **error)
{
    g_autofree char *beside = g_path_get_dirname(dockerfile);
    g_autofree char *name = g_path_get_basename(dockerfile);
    g_autofree char *own = g_strconcat(name, ".dockerignore", NULL);
    g_autofree char *path = NULL;

    if (!find(beside, own, &path, error) || !find(directory, ".dockerignore", &path, error) ||
        !find(directory, ".containerignore", &path, error))
        return false;
    return path ? (*ignore = load(path, error)) != NULL : check_spelling(directory, name, error);
}
