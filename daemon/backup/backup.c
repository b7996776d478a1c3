/*
 * GNU tar does the work, since it keeps the hard links and holes that snapshots are made of.
 *
 * A compromised hutchd may have written the state directory, and so the archive too. Root therefore
 * only opens the archive and renames the result. A child does the rest as hutchd's user.
 */
#include "daemon/backup/backup.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/backup/stage.h"
#include "daemon/confinement/bind-mounts.h"
#include "daemon/confinement/syscalls.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TAR "tar", "--zstd", "--numeric-owner", "--file=-"

enum {
    TAR_FILE_CHANGED = 1,
    MAX_MESSAGE_BYTES = 1024,
};

typedef struct {
    User user;
    const char *state_dir;
    const char *spool; /* the user's directory beside a new archive, or NULL */
    int archive;
} Job;

typedef bool JobFunction(const Job *job, GError **error);

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool confine(const Job *job, GError **error)
{
    g_autoptr(BindMounts) mounts = bind_mounts_new(&job->user);

    if (job->user.uid != geteuid() &&
        !(bind_mounts_add_directory(mounts, job->state_dir, error) &&
          (!job->spool || bind_mounts_add_directory(mounts, job->spool, error)) &&
          bind_mounts_apply(mounts, error) && user_become(&job->user, error)))
        return false;
    die_with_parent(NULL);
    return syscalls_restrict(error);
}

/* The child says through a pipe why it has failed. */
static bool run_confined(JobFunction *function, const Job *job, GError **error)
{
    char message[MAX_MESSAGE_BYTES + 1] = "";
    int ends[2], status = -1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");

    auto_fd int reader = ends[0], writer = ends[1];
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot fork");
    if (child == 0) {
        g_autoptr(GError) cause = NULL;

        if (!confine(job, &cause) || !function(job, &cause))
            dprintf(writer, "%.*s", MAX_MESSAGE_BYTES, cause->message);
        _exit(cause ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    close_fd_at(&writer);
    waitpid(child, &status, 0);
    return status == 0 ||
           fail(error, ERROR_FAILED, "%s",
                read(reader, message, MAX_MESSAGE_BYTES) > 0 ? message : "it was killed");
}

/* ARCHIVE becomes the descriptor STREAM of tar. Exit statuses up to TOLERATED count as success. */
static bool run_tar(const char *const *argv, int archive, int stream, int tolerated, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;

    if (dup2(archive, stream) < 0)
        return fail_errno(error, "cannot pass the archive to tar");
    return g_spawn_sync("/", (char **)argv, NULL,
                        G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, die_with_parent, NULL,
                        NULL, &complaint, &status, error) &&
           ((WIFEXITED(status) && WEXITSTATUS(status) <= tolerated) ||
            fail(error, ERROR_FAILED, "%.500s", g_strchomp(complaint)));
}

static bool is_state_dir(const char *directory)
{
    g_autofree char *format = files_path(directory, "format");

    return g_file_test(format, G_FILE_TEST_IS_REGULAR);
}

static bool make_directory_for(const char *path, const User *user, GError **error)
{
    return files_make_directory(path, 0700, error) &&
           (lchown(path, user->uid, user->gid) == 0 ||
            fail_errno(error, "cannot give %s to hutchd's user", path));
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
static bool stage_and_pack(const Job *job, GError **error)
{
    g_autofree char *image = stage_state(job->state_dir, job->spool, error);
    const char *argv[] = {
        TAR,   "--create", "--sparse", "--dereference", "--warning=no-file-changed", "-C",
        image, ".",        NULL};

    return image && run_tar(argv, job->archive, STDOUT_FILENO, TAR_FILE_CHANGED, error);
}

/* Both directories have fixed names, so that this clears up after a backup that was killed. */
static bool pack(const Job *job, GError **error)
{
    g_autofree char *work = files_path(job->state_dir, FOLDER_BACKUP);

    files_remove(work);
    files_empty(job->spool);

    bool packed = files_make_directory(work, 0700, error) && stage_and_pack(job, error);
    files_remove(work);
    files_empty(job->spool);
    return packed;
}

/* Only its owner may read it: it has every secret, and the key to them. */
static int create_archive(const char *path, GError **error)
{
    unlink(path);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fail_errno(error, "cannot make %s", path);
    return fd;
}

/* It may be left from a backup that was killed. In /tmp, another user may have made it. */
static bool claim_directory(const char *path, GError **error)
{
    struct stat status;

    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return fail_errno(error, "cannot make %s", path);
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid()) ||
           fail(error, ERROR_EXISTS, "%s is in the way: remove it", path);
}

static bool write_as(const User *user, const char *state_dir, const char *file, GError **error)
{
    g_autofree char *directory = g_strconcat(file, SPOOL_SUFFIX, NULL);
    g_autofree char *spool = files_path(directory, "copies");
    g_autofree char *partial = files_path(directory, "archive");

    if (!path_check_trusted(directory, error) || !claim_directory(directory, error))
        return false;

    auto_fd int archive = create_archive(partial, error);
    bool written = archive >= 0 && make_directory_for(spool, user, error) &&
                   run_confined(pack, &(Job){*user, state_dir, spool, archive}, error) &&
                   move_into_place(partial, file, error);

    unlink(partial);
    rmdir(spool);
    rmdir(directory);
    return written;
}

bool backup_write(const char *state_dir, const char *file, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    struct stat status;

    if (!is_state_dir(state_dir) || stat(state_dir, &status) < 0)
        return fail(error, ERROR_NOT_FOUND, "%s is no state directory", state_dir);

    auto_fd int lock = files_open(state_dir, O_RDONLY, error);
    if (lock < 0)
        return false;
    flock(lock, LOCK_EX);

    User owner = {status.st_uid, status.st_gid};
    User user = geteuid() == 0 && user_is_hutchd(owner.uid) ? owner : user_current();
    return write_as(&user, state_dir, absolute, error) ||
           fail_within(error, "cannot back up %s", state_dir);
}

void backup_sweep(const char *state_dir)
{
    g_autofree char *work = files_path(state_dir, FOLDER_BACKUP);
    auto_fd int lock = access(work, F_OK) == 0 ? files_open(state_dir, O_RDONLY, NULL) : -1;

    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return;
    files_remove(work);
    /* Closing is not enough: a child that libvirt has just forked may have the descriptor too. */
    flock(lock, LOCK_UN);
}

static bool unpack(const Job *job, GError **error)
{
    const char *argv[] = {
        TAR, "--extract", "--same-permissions", "--no-same-owner", "-C", job->state_dir, NULL};

    if (run_tar(argv, job->archive, STDIN_FILENO, 0, error) &&
        (is_state_dir(job->state_dir) || fail(error, ERROR_INVALID, "it is no backup of hutch's")))
        return true;
    files_empty(job->state_dir);
    return false;
}

bool backup_restore(const char *state_dir, const char *file, GError **error)
{
    g_auto(GStrv) entries = files_list(state_dir);
    g_autofree char *partial = g_strconcat(state_dir, ".XXXXXX", NULL);
    User user = user_unprivileged();

    if (*entries)
        return fail(error, ERROR_EXISTS,
                    "%s is not empty: move it away, or choose another --state-dir", state_dir);
    if (!path_check_trusted(state_dir, error))
        return false;
    if (!g_mkdtemp(partial))
        return fail_errno(error, "cannot write beside %s", state_dir);

    auto_fd int archive = files_open(file, O_RDONLY, error);
    bool restored = archive >= 0 && make_directory_for(partial, &user, error) &&
                    run_confined(unpack, &(Job){user, partial, .archive = archive}, error) &&
                    move_into_place(partial, state_dir, error);
    rmdir(partial);
    return restored || fail_within(error, "cannot restore %s", file);
}
