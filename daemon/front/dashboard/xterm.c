#include "daemon/front/dashboard/xterm.h"

#include <string.h>

#define LIBRARY "/usr/share/nodejs/xterm/lib"

static bool add_module(GString *script, const char *path, GError **error)
{
    g_autofree char *name = g_strndup(path + strlen(LIBRARY), strlen(path) - strlen(LIBRARY ".js"));
    g_autofree char *source = NULL;

    if (!g_file_get_contents(path, &source, NULL, error))
        return false;
    g_string_append_printf(script, "\"%s\"(exports, require, module) {\n%s\n},\n", name, source);
    return true;
}

static bool add_modules(GString *script, const char *folder, GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);

    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        bool is_module = g_str_has_suffix(name, ".js") && !g_str_has_suffix(name, ".test.js");

        if (is_module ? !add_module(script, path, error)
                      : g_file_test(path, G_FILE_TEST_IS_DIR) && !add_modules(script, path, error))
            return false;
    }
    return entries != NULL;
}

static char *fail_without_package(GError **error)
{
    fail_within(error, "the terminal needs Debian's package node-xterm");
    return NULL;
}

char *xterm_script(GError **error)
{
    g_autoptr(GString) script = g_string_new("export default {\n");

    if (!add_modules(script, LIBRARY, error))
        return fail_without_package(error);
    g_string_append(script, "};\n");
    return g_string_free(g_steal_pointer(&script), FALSE);
}

char *xterm_style(GError **error)
{
    char *style;

    return g_file_get_contents(LIBRARY "/xterm.css", &style, NULL, error)
               ? style
               : fail_without_package(error);
}
