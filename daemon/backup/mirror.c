#include "daemon/backup/mirror.h"

#include "common/files.h"
#include "common/ids.h"
#include "common/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    FIRST_LISTING_BYTES = 64 * 1024,
    LINK_ATTEMPTS = 5,
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *names_in(const char *entries, ssize_t length)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (const void *)(entries + at);

        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
        at += entry->d_reclen;
    }
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* readdir() could pass over a workspace's new version and still find the one after it. The kernel
 * locks a directory for the length of one getdents64(), so this reads all of it in one. */
static GPtrArray *list_at_once(const char *path, GError **error)
{
    for (size_t size = FIRST_LISTING_BYTES;; size *= 4) {
        auto_fd int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        g_autofree char *entries = g_malloc(size);
        ssize_t length = fd < 0 ? -1 : getdents64(fd, entries, size);

        if (length < 0 && errno != ENOENT) {
            fail_errno(error, "cannot list %s", path);
            return NULL;
        }
        if (length < (ssize_t)(size - sizeof(struct dirent64)))
            return names_in(entries, length);
    }
}

static bool set_mode(const char *path, const struct stat *status, GError **error)
{
    return chmod(path, status->st_mode & ACCESSPERMS) == 0 ||
           fail_errno(error, "cannot set the mode of %s", path);
}

bool mirror_mode(const char *from, const char *to, GError **error)
{
    struct stat status;

    return stat(from, &status) == 0 ? set_mode(to, &status, error)
                                    : fail_errno(error, "cannot read %s", from);
}

/* A snapshot's times say whether a machine has written to its disk. */
static bool copy_file(const char *from, const char *to, GError **error)
{
    struct stat status;

    if (stat(from, &status) < 0)
        return fail_errno(error, "cannot read %s", from);
    return files_copy(from, to, error) && set_mode(to, &status, error) &&
           (utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim}, 0) == 0 ||
            fail_errno(error, "cannot set the times of %s", to));
}

static bool spool_file(const Mirror *mirror, const char *from, const char *to, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *copy = files_path(mirror->spool, "%s", id);

    return copy_file(from, copy, error) &&
           (symlink(copy, to) == 0 || fail_errno(error, "cannot make %s", to));
}

/* A link fails with ENOENT if the file is replaced at that very moment. */
static bool link_file(const Mirror *mirror, const char *from, const char *to, GError **error)
{
    int attempts = LINK_ATTEMPTS;

    do {
        if (linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0)
            return true;
    } while (errno == ENOENT && --attempts > 0);
    return errno == EXDEV ? spool_file(mirror, from, to, error)
                          : fail_errno(error, "cannot link %s", from);
}

static bool mirror_entry(const Mirror *mirror, const char *from, const char *to, bool is_last,
                         GError **error);

static bool mirror_directory(const Mirror *mirror, const char *from, const char *to, GError **error)
{
    g_autoptr(GPtrArray) names = list_at_once(from, error);
    Mirror beneath = *mirror;

    beneath.skipped = NULL;
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *source = files_path(from, "%s", name);
        g_autofree char *target = files_path(to, "%s", name);

        if (!(mirror->skipped && g_strv_contains(mirror->skipped, name)) &&
            !mirror_entry(&beneath, source, target, i + 1 == names->len, error))
            return false;
    }
    return names != NULL;
}

static bool mirror_existing(const Mirror *mirror, const char *from, const char *to, bool is_last,
                            GError **error)
{
    struct stat status;

    if (stat(from, &status) < 0)
        return fail_errno(error, "cannot read %s", from);
    if (S_ISDIR(status.st_mode))
        return files_make_directory(to, 0700, error) && set_mode(to, &status, error) &&
               mirror_directory(mirror, from, to, error);
    if (!S_ISREG(status.st_mode))
        return true;
    if (g_strcmp0(from, mirror->large_copy) == 0)
        return spool_file(mirror, from, to, error);
    if (is_last && mirror->copies_last)
        return copy_file(from, to, error);
    return link_file(mirror, from, to, error);
}

static bool mirror_entry(const Mirror *mirror, const char *from, const char *to, bool is_last,
                         GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (mirror_existing(mirror, from, to, is_last, &failure) ||
        (access(from, F_OK) < 0 && errno == ENOENT))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool mirror_tree(const Mirror *mirror, const char *from, const char *to, GError **error)
{
    return mirror_entry(mirror, from, to, false, error);
}
