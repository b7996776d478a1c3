#include "daemon/service/workspace/names.h"

#include "proto/delta.h"

#include <string.h>

#define PREFIX ".hutch-"

char *names_clean_path(const char *path, GError **error)
{
    g_autoptr(GString) clean = g_string_new(NULL);

    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");

        if (length > 1 || (length == 1 && *part != '.'))
            g_string_append_len(clean->len ? g_string_append_c(clean, '/') : clean, part, length);
        part += length;
    }
    if (clean->len == 0 || delta_path_is_valid(clean->str))
        return g_strdup(clean->str);
    fail(error, ERROR_INVALID,
         "'%.200s' is not a valid workspace path: it has \"..\", a name of over 255 bytes, over %d "
         "bytes or over %d levels",
         path, DELTA_MAX_PATH, DELTA_MAX_DEPTH);
    return NULL;
}

char *names_join(const char *folder, const char *name)
{
    return g_strconcat(folder, *folder && *name ? "/" : "", name, NULL);
}

/* Returns the name that some file system could treat NAME as. git guards against the aliases of
 * HFS+ and NTFS. */
static char *normalize(const char *name)
{
    GString *normalized = g_string_new(NULL);

    for (; *name && *name != ':'; name++)
        if (!(*name & 0x80))
            g_string_append_c(normalized, g_ascii_tolower(*name));
    while (normalized->len && strchr(". ", normalized->str[normalized->len - 1]))
        g_string_truncate(normalized, normalized->len - 1);
    return g_string_free(normalized, FALSE);
}

/* Matches NTFS short names, such as "git~1", "gi7eba~9" and "~1000000". */
static bool is_short_name(const char *name)
{
    const char *tilde = strchr(name, '~');

    return tilde && tilde[1] && !tilde[1 + strspn(tilde + 1, "0123456789")] &&
           (strlen(name) == 8 || g_str_has_prefix(name, "git~"));
}

static bool means_something_to_git(const char *name, bool is_file)
{
    static const char *const always[] = {".git", ".gitmodules", ".gitattributes", NULL};
    static const char *const unless_files[] = {".gitignore", ".mailmap", NULL};

    if (!strpbrk(name, "gGmM~"))
        return false;

    g_auto(GStrv) parts = g_strsplit(name, "\\", -1);
    for (char **part = parts; *part; part++) {
        g_autofree char *normalized = normalize(*part);

        if (g_strv_contains(always, normalized) || is_short_name(normalized) ||
            (!is_file && g_strv_contains(unless_files, normalized)))
            return true;
    }
    return false;
}

/* git's check for HFS+ also stops at the first byte that is not UTF-8. */
static bool needs_prefix(const char *name, bool is_file)
{
    const char *end;
    g_autofree char *valid = g_utf8_validate(name, -1, &end) ? NULL : g_strndup(name, end - name);

    return g_str_has_prefix(name, PREFIX) || means_something_to_git(name, is_file) ||
           (valid && means_something_to_git(valid, is_file));
}

char *names_for_git(const char *name, bool is_file)
{
    if (!needs_prefix(name, is_file))
        return g_strdup(name);

    GString *spelled = g_string_new(name);
    g_string_replace(spelled, "%", "%25", 0);
    g_string_replace(spelled, "\\", "%5C", 0);
    return g_string_free(g_string_prepend(spelled, PREFIX), FALSE);
}

char *names_from_git(const char *name)
{
    g_autofree char *original =
        g_str_has_prefix(name, PREFIX) ? g_uri_unescape_string(name + strlen(PREFIX), "/") : NULL;

    return g_strdup(original && needs_prefix(original, false) ? original : name);
}
