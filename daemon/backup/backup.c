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
#include "daemon/confinement/lookup.h"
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
    MESSAGE_FD = 3,
};

typedef struct {
    User user;
    const char *state_dir;
    const char *spool; /* the user's directory beside a new archive, if it has one */
    int archive;
    int stream; /* the descriptor at which tar gets it */
} Job;

typedef bool JobFunction(const Job *job, GError **error);

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* A compromised hutchd could take control of tar. So the child leaves the caller's terminal, and
 * keeps only PATH of its environment, and only the archive and MESSAGES of its descriptors. */
static bool leave_caller(const Job *job, int messages)
{
    g_autofree char *path = g_strdup(g_getenv("PATH") ?: "/usr/bin");
    int null = open("/dev/null", O_RDWR);

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(fd == job->stream ? job->archive : null, fd) < 0)
            return false;
    if (dup3(messages, MESSAGE_FD, O_CLOEXEC) < 0)
        return false;
    closefrom(MESSAGE_FD + 1);
    return setsid() >= 0 && chdir("/") == 0 && clearenv() == 0 && setenv("PATH", path, 1) == 0;
}

static bool confine(const Job *job, GError **error)
{
    g_autoptr(BindMounts) mounts = bind_mounts_new(&job->user);

    if (job->user.uid != geteuid() &&
        !(bind_mounts_add(mounts, job->state_dir, error) &&
          (!job->spool || bind_mounts_add(mounts, job->spool, error)) &&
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

        if (!leave_caller(job, writer))
            _exit(EXIT_FAILURE);
        if (!confine(job, &cause) || !function(job, &cause))
            dprintf(MESSAGE_FD, "%.*s", MAX_MESSAGE_BYTES, cause->message);
        _exit(cause ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    close_fd_at(&writer);
    waitpid(child, &status, 0);
    return status == 0 || fail(error, ERROR_FAILED, "%s",
                               read(reader, message, MAX_MESSAGE_BYTES) > 0
                                   ? message
                                   : "the process that does the work has died");
}

/* Exit statuses up to TOLERATED count as success. */
static bool run_tar(const char *const *argv, int tolerated, GError **error)
{
    g_autofree char *complaint = NULL;
    int status;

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

/* Some file systems refuse a change of owner, and some ignore it. */
static bool give_directory(const char *path, const User *user, GError **error)
{
    struct stat status;

    return user->uid == geteuid() ||
           (lchown(path, user->uid, user->gid) == 0 && lstat(path, &status) == 0 &&
            status.st_uid == user->uid) ||
           fail(error, ERROR_DENIED, "cannot give %s to hutchd's user", path);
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
static bool stage_and_pack(const Job *job, const char *spool, GError **error)
{
    g_autofree char *image = stage_state(job->state_dir, spool, error);
    const char *argv[] = {
        TAR,   "--create", "--sparse", "--dereference", "--warning=no-file-changed", "-C",
        image, ".",        NULL};

    return image && run_tar(argv, TAR_FILE_CHANGED, error);
}

/* Both directories have fixed names, so that this clears up after a backup that was killed. */
static bool pack(const Job *job, GError **error)
{
    g_autofree char *work = files_path(job->state_dir, FOLDER_BACKUP);
    g_autofree char *spool = job->spool ? g_strdup(job->spool) : files_path(work, "copies");

    files_remove(work);
    files_empty(spool);

    bool packed = files_make_directory(work, 0700, error) &&
                  files_make_directory(spool, 0700, error) && stage_and_pack(job, spool, error);
    files_remove(work);
    files_empty(spool);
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

    if (mkdir(path, 0700) == 0)
        return true;
    if (errno != EEXIST || lstat(path, &status) < 0)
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
    bool has_spool = files_make_directory(spool, 0700, NULL) && give_directory(spool, user, NULL);
    Job job = {*user, state_dir, has_spool ? spool : NULL, archive, STDOUT_FILENO};
    bool written =
        archive >= 0 && run_confined(pack, &job, error) && move_into_place(partial, file, error);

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

    if (run_tar(argv, 0, error) &&
        (is_state_dir(job->state_dir) || fail(error, ERROR_INVALID, "it is no backup of hutch's")))
        return true;
    files_empty(job->state_dir);
    return false;
}

bool backup_restore(const char *state_dir, const char *file, GError **error)
{
    g_auto(GStrv) entries = files_list(state_dir);
    g_autofree char *partial = g_strconcat(state_dir, ".XXXXXX", NULL);
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    User user = user_unprivileged();

    if (*entries)
        return fail(error, ERROR_EXISTS,
                    "%s is not empty: move it away, or choose another --state-dir", state_dir);
    if (!path_check_trusted(state_dir, error))
        return false;
    if (!g_mkdtemp(partial))
        return fail_errno(error, "cannot write beside %s", state_dir);

    auto_fd int archive = path_open_trusted(absolute, O_RDONLY, error);
    bool restored =
        archive >= 0 && give_directory(partial, &user, error) &&
        run_confined(unpack, &(Job){user, partial, .archive = archive, .stream = STDIN_FILENO},
                     error) &&
        move_into_place(partial, state_dir, error);
    rmdir(partial);
    return restored || fail_within(error, "cannot restore %s", file);
}
