#include "daemon/store/state-dir.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/confinement/lookup.h"
#include "daemon/confinement/ownership.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Counts changes to the layout of the files. The database has migrations of its own. */
enum {
    STATE_FORMAT = 1
};

/* The bytes of the lock file. The locks are POSIX's, which libvirt's forks do not inherit. */
enum {
    BYTE_SERVING,
    BYTE_ALIVE,
};

/* All that hutchd keeps there. What an operator has put beside it stays the operator's. */
static const char *const own_names[] = {"audit",         "backup.partial",
                                        "build-cache",   "builds",
                                        "bundling",      "datasets",
                                        "format",        "home",
                                        "hutch.db",      "hutch.db-shm",
                                        "hutch.db-wal",  "images",
                                        "lock",          "machines",
                                        "previews.json", "secret-authority",
                                        "secret-key",    "snapshots",
                                        "webhook.json",  "worker-logs",
                                        "workspaces",    NULL};

static struct flock on_byte(off_t byte, short type)
{
    return (struct flock){.l_type = type, .l_start = byte, .l_len = 1};
}

static bool take_locks(int fd, const char *directory, GError **error)
{
    struct flock serving = on_byte(BYTE_SERVING, F_WRLCK), alive = on_byte(BYTE_ALIVE, F_WRLCK);

    if (fcntl(fd, F_SETLK, &serving) == 0)
        return fcntl(fd, F_SETLKW, &alive) == 0 || fail_errno(error, "cannot lock %s", directory);
    fcntl(fd, F_GETLK, &serving);
    return fail(error, ERROR_CONFLICT,
                "the state directory %s is locked by another hutchd (pid %d): stop that one, or "
                "choose another --state-dir",
                directory, serving.l_pid);
}

void state_dir_announce_stopping(int lock)
{
    struct flock serving = on_byte(BYTE_SERVING, F_UNLCK);

    fcntl(lock, F_SETLK, &serving);
}

bool state_dir_check_format(const char *path, GError **error)
{
    g_autofree char *file = files_path(path, "format");
    g_autofree char *text = NULL;
    guint64 format;

    if (!g_file_test(file, G_FILE_TEST_EXISTS)) {
        text = g_strdup_printf("%d\n", STATE_FORMAT);
        return g_file_set_contents_full(
            file, text, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644,
            error);
    }
    if (!g_file_get_contents(file, &text, NULL, error))
        return false;
    if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, G_MAXUINT, &format, NULL))
        return fail(error, ERROR_DAMAGED, "%s holds no format version", file);
    if (format > STATE_FORMAT)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the state directory %s has format version %s, which is newer than version %d "
                    "of hutch " HUTCH_VERSION ": upgrade hutch",
                    path, text, STATE_FORMAT);
    return true;
}

/* A slip such as `--state-dir ~` must not give a home directory away. */
static bool check_dedicated(int directory, const char *path, GError **error)
{
    static const char *const harmless[] = {"hutchd.log", "lost+found", NULL};
    g_autofree char *opened = files_path_of_fd(directory);
    g_auto(GStrv) names = files_list(opened);

    if (g_strv_contains((const char *const *)names, "format"))
        return true;
    for (char **name = names; *name; name++)
        if (!g_strv_contains(own_names, *name) && !g_strv_contains(harmless, *name))
            return fail(error, ERROR_CONFLICT,
                        "%s holds '%s', and is no state directory yet: hutchd's user must own it, "
                        "so choose a new or empty one",
                        path, *name);
    return true;
}

/* No symbolic link is followed, so hutchd could not use what an operator has moved elsewhere. */
static bool check_symlinks(int directory, const char *path, const User *owner, GError **error)
{
    struct stat link, target;

    for (const char *const *name = own_names; *name; name++)
        if (fstatat(directory, *name, &link, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(link.st_mode) &&
            !user_is_hutchd(link.st_uid) && fstatat(directory, *name, &target, 0) == 0 &&
            target.st_uid != owner->uid)
            return fail(error, ERROR_DENIED,
                        "%s/%s is a symbolic link to files that hutchd's user must own. If you "
                        "made it, run chown -RH %u:%u on it",
                        path, *name, owner->uid, owner->gid);
    return true;
}

/* Root may be opening what a compromised hutchd has left, so no symbolic link is followed. */
static int open_lock(int directory, const char *path, const User *owner, GError **error)
{
    int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    auto_fd int lock = openat(directory, "lock", flags | O_CREAT | O_EXCL, 0600);

    if (lock >= 0 ? fchown(lock, owner->uid, -1) == 0
                  : errno == EEXIST && (lock = openat(directory, "lock", flags)) >= 0)
        return steal_fd(&lock);
    fail_errno(error, "cannot open %s", path);
    return -1;
}

/* hutchd keeps the descriptor, so it must not be of a file that hutchd could not open itself. */
static bool check_lock_owner(int lock, const char *path, const User *owner, GError **error)
{
    struct stat status;

    return owner->uid == geteuid() || (fstat(lock, &status) == 0 && status.st_uid == owner->uid) ||
           fail(error, ERROR_DENIED, "%s does not belong to hutchd's user: remove it", path);
}

int state_dir_claim(const char *path, const User *owner, GError **error)
{
    g_autofree char *lock_path = files_path(path, "lock");
    bool drops_root = owner->uid != geteuid();
    struct stat status;

    if (!path_check_trusted(path, error) || !files_make_directory(path, 0711, error))
        return -1;

    auto_fd int directory = path_open_trusted(path, O_PATH | O_DIRECTORY, error);
    if (directory < 0 || (drops_root && !(check_dedicated(directory, path, error) &&
                                          check_symlinks(directory, path, owner, error))))
        return -1;

    /* A daemon that stays root takes the directory back, since it is going to add root's files. */
    bool changes_owner = drops_root || (geteuid() == 0 && fstat(directory, &status) == 0 &&
                                        user_is_hutchd(status.st_uid));
    auto_fd int lock = open_lock(directory, lock_path, owner, error);
    if (lock < 0 || !take_locks(lock, path, error) ||
        (changes_owner && !ownership_transfer(directory, path, own_names, owner, error)) ||
        !check_lock_owner(lock, lock_path, owner, error))
        return -1;
    return steal_fd(&lock);
}
