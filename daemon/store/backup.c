/* GNU tar does the work, since it keeps the hard links and holes that snapshots are made of. */
#include "daemon/store/backup.h"

#include "daemon/store/files.h"
#include "daemon/store/state-dir.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define TAR "tar", "--zstd", "--force-local", "--numeric-owner"

static bool run_tar(const char *const *argv, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;

    return g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                        &complaint, &status, error) &&
           (status == 0 || fail(error, ERROR_FAILED, "%.500s", g_strchomp(complaint)));
}

static bool is_state_dir(const char *directory)
{
    g_autofree char *format = files_path(directory, "format");

    return g_file_test(format, G_FILE_TEST_IS_REGULAR);
}

static bool move_into_place(const char *partial, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    auto_fd int fd = files_open(partial, O_RDONLY, error);

    return fd >= 0 &&
           ((syncfs(fd) == 0 && rename(partial, path) == 0) ||
            fail_errno(error, "cannot make %s", path)) &&
           files_sync(parent, error);
}

bool backup_write(const char *state_dir, const char *file, GError **error)
{
    if (!is_state_dir(state_dir))
        return fail(error, ERROR_NOT_FOUND, "%s is no state directory", state_dir);

    auto_fd int lock = state_dir_claim(state_dir, error);
    if (lock < 0)
        return false;

    /* Only its owner may read it: it has every secret, and the key to them. */
    g_autofree char *partial = g_strconcat(file, ".XXXXXX", NULL);
    auto_fd int fd = g_mkstemp(partial);
    if (fd < 0)
        return fail_errno(error, "cannot write beside %s", file);

    const char *argv[] = {
        TAR, "--sparse", "--exclude=./machines/*", "-cf", partial, "-C", state_dir, ".", NULL};
    bool written = run_tar(argv, error) && move_into_place(partial, file, error);
    files_remove(partial);
    return written || fail_within(error, "cannot back up %s", state_dir);
}

bool backup_restore(const char *state_dir, const char *file, GError **error)
{
    g_auto(GStrv) entries = files_list(state_dir);
    g_autofree char *partial = g_strconcat(state_dir, ".XXXXXX", NULL);

    if (*entries)
        return fail(error, ERROR_EXISTS,
                    "%s is not empty: move it away, or choose another --state-dir", state_dir);
    if (!g_mkdtemp(partial))
        return fail_errno(error, "cannot write beside %s", state_dir);

    const char *argv[] = {TAR, "-xpf", file, "-C", partial, NULL};
    bool restored =
        run_tar(argv, error) &&
        (is_state_dir(partial) || fail(error, ERROR_INVALID, "it is no backup of hutch's")) &&
        move_into_place(partial, state_dir, error);
    files_remove(partial);
    return restored || fail_within(error, "cannot restore %s", file);
}
