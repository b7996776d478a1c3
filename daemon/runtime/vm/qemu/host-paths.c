#include "daemon/runtime/vm/qemu/host-paths.h"

/* The rest of a path, up to its last slash. */
#define DIRECTORIES "(/[^/\\s'\"]+)*/"

GRegex *host_paths_pattern(const HypervisorOptions *options, const char *runtime_dir)
{
    g_autofree char *kernel_dir = g_path_get_dirname(options->kernel);
    g_autofree char *initramfs_dir = g_path_get_dirname(options->initramfs);
    const char *directories[] = {options->state_dir, runtime_dir, kernel_dir, initramfs_dir};
    g_autoptr(GString) pattern = g_string_new("(?<![\\w./])(");

    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *escaped = g_regex_escape_string(directories[i], -1);

        g_string_append_printf(pattern, "%s|", escaped);
    }
    g_string_append(pattern, "/[^/\\s'\"]+)" DIRECTORIES);

    /* Neither a path nor what a guest makes QEMU say need be UTF-8. */
    return g_regex_new(pattern->str, G_REGEX_RAW, 0, NULL);
}

char *host_paths_remove(const Hypervisor *hypervisor, const char *text)
{
    return g_regex_replace_literal(hypervisor->own_directories, text, -1, 0, "", 0, NULL)
               ?: g_strdup("");
}

void host_paths_guard_clear(HostPathsGuard *guard)
{
    GError *error = guard->error ? *guard->error : NULL;

    if (!error)
        return;

    g_autofree char *whole = error->message;
    error->message = host_paths_remove(guard->hypervisor, whole);
    if (!g_str_equal(error->message, whole))
        g_warning("%s", whole);
}
