#include "daemon/confinement/lookup.h"

#include "common/files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_SYMLINKS = 40
};

void lookup_clear(Lookup *lookup)
{
    g_free(lookup->resolved);
    g_free(lookup->closed);
    g_free(lookup->place);
}

static bool is_trusted_directory(const char *path, const struct stat *status, const User *user)
{
    return !user_is_hutchd(status->st_uid) &&
           (status->st_mode & S_ISVTX || !user_can_access(user, path, W_OK | X_OK));
}

static bool is_trusted_symlink(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && !user_is_hutchd(status.st_uid);
}

/* Follows REST from DIRECTORY, whose path has no symbolic link, one name at a time. */
static void follow(Lookup *lookup, const User *user, const char *directory, const char *rest,
                   int symlinks)
{
    struct stat status;

    rest += strspn(rest, "/");
    if (!*rest || symlinks > MAX_SYMLINKS || stat(directory, &status) < 0) {
        lookup->resolved = g_canonicalize_filename(rest, directory);
        lookup->place = lookup->place ?: g_strdup(lookup->resolved);
        return;
    }
    if (!lookup->closed && !user_can_access(user, directory, X_OK)) {
        lookup->closed = g_strdup(directory);
        lookup->place = g_canonicalize_filename(rest, directory);
    }

    g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
    g_autofree char *next = g_canonicalize_filename(name, directory);
    g_autofree char *target = g_file_read_link(next, NULL);
    g_autofree char *remainder = g_strconcat(target ?: "", rest + strlen(name), NULL);

    if (!is_trusted_directory(directory, &status, user) || (target && !is_trusted_symlink(next)))
        lookup->is_untrusted = true;
    if (target)
        follow(lookup, user, *target == '/' ? "/" : directory, remainder, symlinks + 1);
    else
        follow(lookup, user, next, remainder, symlinks);
}

Lookup lookup_path(const char *path, const User *user)
{
    Lookup lookup = {0};

    follow(&lookup, user, "/", path, 0);
    return lookup;
}

/* A pipe that this process has inherited has no path but its link in /proc. */
static bool is_own_descriptor(const char *path)
{
    return g_str_has_prefix(path, "/dev/fd/") || g_str_equal(path, "/dev/stdin");
}

static char *resolve_trusted(const char *path, GError **error)
{
    User user = user_unprivileged();
    g_auto(Lookup) lookup = lookup_path(path, &user);

    if (!lookup.is_untrusted)
        return g_steal_pointer(&lookup.resolved);
    fail(error, ERROR_DENIED,
         "root cannot trust %s, because hutchd's user could make it lead elsewhere: choose a path "
         "outside the directories that this user may write, such as the state directory",
         path);
    return NULL;
}

bool path_check_trusted(const char *path, GError **error)
{
    g_autofree char *resolved = NULL;

    return geteuid() != 0 || is_own_descriptor(path) || (resolved = resolve_trusted(path, error));
}

int path_open_trusted(const char *path, int flags, GError **error)
{
    if (geteuid() != 0 || is_own_descriptor(path))
        return files_open(path, flags, error);

    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    g_autofree char *resolved = resolve_trusted(path, error);
    if (!resolved)
        return -1;

    int fd = syscall(SYS_openat2, AT_FDCWD, resolved, &how, sizeof how);
    if (fd < 0)
        fail_errno(error, "cannot open %s", path);
    return fd;
}
