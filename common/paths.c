#include "common/paths.h"

#include <glib.h>
#include <unistd.h>

char *paths_default_socket(void)
{
    if (geteuid() == 0)
        return g_strdup(SYSTEM_SOCKET_PATH);
    return g_build_filename(g_get_user_runtime_dir(), "hutch", "hutch.sock", NULL);
}

char *paths_default_state_dir(void)
{
    if (geteuid() == 0)
        return g_strdup(SYSTEM_STATE_DIR);
    return g_build_filename(g_get_user_state_dir(), "hutch", NULL);
}

char *paths_beside_program(const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(program ?: ".");

    return g_build_filename(directory, name, NULL);
}

bool paths_in_build_tree(void)
{
    g_autofree char *rules = paths_beside_program("build.ninja");

    return g_file_test(rules, G_FILE_TEST_EXISTS);
}

char *paths_built_or_installed(const char *name, const char *install_dir)
{
    return paths_in_build_tree() ? paths_beside_program(name)
                                 : g_build_filename(install_dir, name, NULL);
}
