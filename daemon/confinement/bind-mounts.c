#include "daemon/confinement/bind-mounts.h"

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "daemon/confinement/lookup.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* Any directory will do: it is covered for a moment, and only in the new namespace. */
#define SCRATCH "/run"

enum {
    MAX_FILE_BYTES = 1024 * 1024
};

typedef struct {
    Lookup lookup;
    int tree; /* a detached mount */
    int copy; /* the file in it, if that is a copy, or -1 */
} Mount;

struct BindMounts {
    User user;
    GArray *list;
    bool has_namespace;
};

static void mount_clear(void *argument)
{
    Mount *entry = argument;

    if (entry->copy >= 0 && ftruncate(entry->copy, 0) < 0)
        g_warning("cannot empty the copy of %s: %s", entry->lookup.place, g_strerror(errno));
    close_fd_at(&entry->copy);
    close_fd_at(&entry->tree);
    lookup_clear(&entry->lookup);
}

BindMounts *bind_mounts_new(const User *user)
{
    BindMounts mounts = {.user = *user, .list = g_array_new(FALSE, FALSE, sizeof(Mount))};

    g_array_set_clear_func(mounts.list, mount_clear);
    return g_memdup2(&mounts, sizeof mounts);
}

void bind_mounts_free(BindMounts *mounts)
{
    g_array_unref(mounts->list);
    g_free(mounts);
}

static bool needs_mount(const BindMounts *mounts, const char *path)
{
    return path_check_trusted(path, NULL) && access(path, F_OK) == 0 &&
           !user_can_access(&mounts->user, path, R_OK);
}

static bool enter_namespace(BindMounts *mounts)
{
    if (!mounts->has_namespace)
        mounts->has_namespace =
            unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
    return mounts->has_namespace;
}

static bool mount_tmpfs(const char *path)
{
    return mount("hutchd", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") == 0;
}

static int clone_tree(const char *path)
{
    auto_fd int fd = path_open_trusted(path, O_PATH, NULL);

    return open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

static Mount *append(BindMounts *mounts, const char *path)
{
    Mount entry = {lookup_path(path, &mounts->user), .tree = -1, .copy = -1};

    g_array_append_val(mounts->list, entry);
    return &g_array_index(mounts->list, Mount, mounts->list->len - 1);
}

static bool fail_for(const BindMounts *mounts, const char *path, GError **error)
{
    return fail_errno(error, "hutchd's user (uid %u) cannot reach %s, and mounting it failed",
                      mounts->user.uid, path);
}

bool bind_mounts_add(BindMounts *mounts, const char *path, GError **error)
{
    return !needs_mount(mounts, path) ||
           (enter_namespace(mounts) && (append(mounts, path)->tree = clone_tree(path)) >= 0) ||
           fail_for(mounts, path, error);
}

static bool make_copy(Mount *entry, GBytes *contents, const User *user)
{
    size_t size;
    const void *data = g_bytes_get_data(contents, &size);

    if (!mount_tmpfs(SCRATCH))
        return false;
    entry->copy = open(SCRATCH "/copy", O_WRONLY | O_CREAT | O_CLOEXEC, 0400);
    entry->tree = clone_tree(SCRATCH "/copy");
    return umount2(SCRATCH, MNT_DETACH) == 0 && entry->tree >= 0 &&
           files_write_at(entry->copy, data, size, 0, NULL) &&
           fchown(entry->copy, user->uid, user->gid) == 0;
}

bool bind_mounts_add_copy(BindMounts *mounts, const char *path, GError **error)
{
    if (!needs_mount(mounts, path))
        return true;

    auto_fd int fd = path_open_trusted(path, O_PATH, error);
    if (fd < 0)
        return false;

    g_autofree char *opened = files_path_of_fd(fd);
    g_autoptr(GBytes) contents = text_read(opened, MAX_FILE_BYTES, error);
    if (!contents)
        return fail_within(error, "%s", path);
    return (enter_namespace(mounts) && make_copy(append(mounts, path), contents, &mounts->user)) ||
           fail_for(mounts, path, error);
}

static bool make_mount_point(const Mount *entry)
{
    const char *place = entry->lookup.place;
    g_autofree char *parent = g_path_get_dirname(place);
    struct stat status;

    return fstat(entry->tree, &status) == 0 &&
           g_mkdir_with_parents(S_ISDIR(status.st_mode) ? place : parent, 0755) == 0 &&
           (access(place, F_OK) == 0 || mknod(place, S_IFREG, 0) == 0);
}

/* An earlier mount may have covered the closed directory, or have brought this path along. */
static bool attach(const Mount *entry, const User *user)
{
    const Lookup *lookup = &entry->lookup;

    if (lookup->closed && !user_can_access(user, lookup->closed, X_OK) &&
        !mount_tmpfs(lookup->closed))
        return false;
    return user_can_access(user, lookup->place, R_OK) ||
           (make_mount_point(entry) &&
            move_mount(entry->tree, "", AT_FDCWD, lookup->place, MOVE_MOUNT_F_EMPTY_PATH) == 0);
}

static int compare_places(const void *a, const void *b)
{
    return strcmp(((const Mount *)a)->lookup.place, ((const Mount *)b)->lookup.place);
}

/* Sorted, a directory comes before the paths in it. */
bool bind_mounts_apply(BindMounts *mounts, GError **error)
{
    g_array_sort(mounts->list, compare_places);
    for (guint i = 0; i < mounts->list->len; i++) {
        const Mount *entry = &g_array_index(mounts->list, Mount, i);

        if (!attach(entry, &mounts->user))
            return fail_for(mounts, entry->lookup.place, error);
    }
    return true;
}
