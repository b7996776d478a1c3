/*
 * A directory changes its owner after all that it holds. So one that the new owner has is finished,
 * and is never entered: whatever that user may have put there stays as it is.
 *
 * The former owner may be a hutchd too, if the host has got its system user since. That hutchd may
 * have been compromised, and may even be at work. In its directories only its own files change,
 * and each is checked and changed through one descriptor.
 */
#include "daemon/confinement/ownership.h"

#include "common/files.h"
#include "common/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define COPY_NAME "copy.partial"

/* A file with several hard links. */
typedef struct {
    nlink_t links;        /* that it had at the start */
    nlink_t links_inside; /* the tree */
    int copy;             /* that replaces it, or -1 */
} SharedFile;

typedef struct Entry Entry;
struct Entry {
    const Entry *parent;
    const char *name;
    char *path; /* for messages */
    int fd;
    struct stat status;
    bool is_hutchds;
};

typedef struct Walk Walk;
struct Walk {
    const User *user;
    GHashTable *shared; /* SharedFiles, by device and inode */
    bool (*visit)(Walk *walk, const Entry *entry, GError **error);
};

static void shared_file_free(void *argument)
{
    g_autofree SharedFile *file = argument;

    close_fd_at(&file->copy);
}

static void entry_clear(Entry *entry)
{
    g_free(entry->path);
    close_fd_at(&entry->fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Entry, entry_clear)

static char *inode_key(const Entry *entry)
{
    return g_strdup_printf("%lu:%lu", entry->status.st_dev, entry->status.st_ino);
}

static bool is_to_change(const Walk *walk, const Entry *entry)
{
    const struct stat *status = &entry->status;
    bool is_file = S_ISREG(status->st_mode) || S_ISSOCK(status->st_mode);

    return (S_ISDIR(status->st_mode) || (is_file && walk->user->uid != 0)) &&
           status->st_uid != walk->user->uid &&
           (!entry->parent->is_hutchds || status->st_uid == entry->parent->status.st_uid);
}

static bool walk_directory(Walk *walk, Entry *directory, const char *const *names, GError **error);

static bool walk_entry(Walk *walk, const Entry *parent, const char *name, GError **error)
{
    g_auto(Entry) entry = {parent, name, .path = files_path(parent->path, "%s", name),
                           .fd = openat(parent->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)};

    if (entry.fd < 0 || fstat(entry.fd, &entry.status) < 0)
        return errno == ENOENT || fail_errno(error, "cannot open %s", entry.path);
    if (!is_to_change(walk, &entry))
        return true;
    if (!S_ISDIR(entry.status.st_mode))
        return walk->visit(walk, &entry, error);

    g_autofree char *path = files_path_of_fd(entry.fd);
    g_auto(GStrv) names = files_list(path);
    return walk_directory(walk, &entry, (const char *const *)names, error);
}

static bool walk_directory(Walk *walk, Entry *directory, const char *const *names, GError **error)
{
    directory->is_hutchds = user_is_hutchd(directory->status.st_uid);
    for (const char *const *name = names; *name; name++)
        if (!walk_entry(walk, directory, *name, error))
            return false;
    return walk->visit(walk, directory, error);
}

static bool count_link(Walk *walk, const Entry *entry, GError **error G_GNUC_UNUSED)
{
    if (S_ISDIR(entry->status.st_mode) || entry->status.st_nlink == 1 || entry->parent->is_hutchds)
        return true;

    g_autofree char *key = inode_key(entry);
    SharedFile *file = g_hash_table_lookup(walk->shared, key);

    if (!file) {
        file = g_memdup2(&(SharedFile){.links = entry->status.st_nlink, .copy = -1}, sizeof *file);
        g_hash_table_insert(walk->shared, g_steal_pointer(&key), file);
    }
    file->links_inside++;
    return true;
}

static bool change_owner(int fd, const User *user)
{
    return fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH) == 0;
}

/* Returns a descriptor of the copy, or -1. A snapshot's times say whether its disk has changed. */
static int make_copy(const Entry *entry, const char *path, const User *user, GError **error)
{
    const struct timespec times[] = {entry->status.st_atim, entry->status.st_mtim};
    g_autofree char *original = files_path_of_fd(entry->fd);
    auto_fd int copy =
        files_copy(original, path, error) ? files_open(path, O_RDONLY | O_NOFOLLOW, error) : -1;

    if (copy < 0)
        return -1;
    if (change_owner(copy, user) && futimens(copy, times) == 0 && fsync(copy) == 0)
        return steal_fd(&copy);
    fail_errno(error, "cannot finish the copy");
    return -1;
}

/* All the links that a file has in the tree become links to one copy. */
static bool replace_by_copy(const Entry *entry, SharedFile *file, const User *user, GError **error)
{
    int directory = entry->parent->fd;
    g_autofree char *partial = g_strdup_printf("/proc/self/fd/%d/" COPY_NAME, directory);

    if (!S_ISREG(entry->status.st_mode) || !(entry->status.st_mode & S_IROTH))
        return fail(error, ERROR_DENIED,
                    "%s is private, and has a hard link elsewhere: replace it with a copy",
                    entry->path);
    unlink(partial);
    if (file->copy < 0 && (file->copy = make_copy(entry, partial, user, error)) < 0) {
        unlink(partial);
        return fail_within(error, "cannot copy %s", entry->path);
    }
    return ((linkat(file->copy, "", directory, COPY_NAME, AT_EMPTY_PATH) == 0 || errno == EEXIST) &&
            renameat(directory, COPY_NAME, directory, entry->name) == 0) ||
           fail_errno(error, "cannot replace %s", entry->path);
}

static bool give_entry(Walk *walk, const Entry *entry, GError **error)
{
    g_autofree char *key = inode_key(entry);
    SharedFile *file = g_hash_table_lookup(walk->shared, key);

    if (file && file->links_inside < file->links)
        return replace_by_copy(entry, file, walk->user, error);
    return change_owner(entry->fd, walk->user) ||
           fail_errno(error, "cannot change the owner of %s", entry->path);
}

bool ownership_transfer(int directory, const char *path, const char *const *names, const User *user,
                        GError **error)
{
    g_auto(Entry) top = {.path = g_strdup(path), .fd = fcntl(directory, F_DUPFD_CLOEXEC, 0)};
    g_autoptr(GHashTable) shared =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, shared_file_free);

    if (top.fd < 0 || fstat(top.fd, &top.status) < 0)
        return fail_errno(error, "cannot open %s", path);
    return top.status.st_uid == user->uid ||
           (walk_directory(&(Walk){user, shared, count_link}, &top, names, error) &&
            walk_directory(&(Walk){user, shared, give_entry}, &top, names, error));
}
