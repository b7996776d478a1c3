/* GNU tar does the work, since it keeps the hard links and holes that snapshots are made of. */
#include "daemon/backup/backup.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/backup/stage.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TAR "tar", "--zstd", "--force-local", "--numeric-owner"

enum {
    TAR_FILE_CHANGED = 1
};

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Exit statuses up to TOLERATED count as success. */
static bool run_tar(const char *const *argv, int tolerated, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;

    return g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, die_with_parent, NULL, NULL,
                        &complaint, &status, error) &&
           ((WIFEXITED(status) && WEXITSTATUS(status) <= tolerated) ||
            fail(error, ERROR_FAILED, "%.500s", g_strchomp(complaint)));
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

/* To tar, a file has changed when the daemon has merely made another link to it. */
static bool pack(const char *state_dir, const char *spool, const char *file, GError **error)
{
    g_autofree char *image = stage_state(state_dir, spool, error);
    g_autofree char *partial = files_path(spool, "archive");
    const char *argv[] = {
        TAR, "--sparse", "--dereference", "--warning=no-file-changed", "-cf", partial, "-C", image,
        ".", NULL};

    if (!image)
        return false;

    /* Only its owner may read it: it has every secret, and the key to them. */
    auto_fd int fd = open(partial, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot make %s", partial);
    return run_tar(argv, TAR_FILE_CHANGED, error) && move_into_place(partial, file, error);
}

/* The name is fixed, so that the next backup clears up after one that was killed. */
static bool make_afresh(const char *path, GError **error)
{
    files_remove(path);
    return mkdir(path, 0700) == 0 || fail_errno(error, "cannot make %s", path);
}

bool backup_write(const char *state_dir, const char *file, GError **error)
{
    if (!is_state_dir(state_dir))
        return fail(error, ERROR_NOT_FOUND, "%s is no state directory", state_dir);

    auto_fd int lock = files_open(state_dir, O_RDONLY, error);
    if (lock < 0)
        return false;
    flock(lock, LOCK_EX);

    g_autofree char *work = files_path(state_dir, FOLDER_BACKUP);
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    g_autofree char *spool = g_strconcat(absolute, ".hutch-partial", NULL);
    bool written = make_afresh(work, error) && make_afresh(spool, error) &&
                   pack(state_dir, spool, file, error);

    files_remove(work);
    files_remove(spool);
    return written || fail_within(error, "cannot back up %s", state_dir);
}

void backup_sweep(const char *state_dir)
{
    g_autofree char *work = files_path(state_dir, FOLDER_BACKUP);
    auto_fd int lock = access(work, F_OK) == 0 ? files_open(state_dir, O_RDONLY, NULL) : -1;

    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return;
    files_remove(work);
    /* Unlocked outright: a child that libvirt has just forked may hold a copy of the descriptor. */
    flock(lock, LOCK_UN);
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
        run_tar(argv, 0, error) &&
        (is_state_dir(partial) || fail(error, ERROR_INVALID, "it is no backup of hutch's")) &&
        move_into_place(partial, state_dir, error);
    files_remove(partial);
    return restored || fail_within(error, "cannot restore %s", file);
}
