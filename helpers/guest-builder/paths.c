#include "helpers/guest-builder/paths.h"

#include "common/scope.h"
#include "guest-agent/path.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    WALK_DESCRIPTORS = 64
};

int paths_join(const char *directory, const char *name, char joined[PATH_MAX])
{
    auto_free char *both = NULL;
    auto_free char *resolved =
        asprintf(&both, "/%s/%s", directory, name) < 0 ? NULL : path_resolve("/", both);

    if (!resolved)
        abort();
    return snprintf(joined, PATH_MAX, "%s", resolved) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

const char *paths_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool paths_is_directory(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int make_one(const char *path, uid_t uid, gid_t gid)
{
    if (mkdir(path, 0755) == 0)
        return chown(path, uid, gid) < 0 ? -errno : 0;
    if (errno != EEXIST)
        return -errno;
    return paths_is_directory(path) ? 0 : -ENOTDIR;
}

int paths_make_parents(const char *path, uid_t uid, gid_t gid)
{
    char partial[PATH_MAX];
    int result = paths_join("/", path, partial);

    for (char *slash = partial; result == 0 && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        result = make_one(partial, uid, gid);
        *slash = '/';
    }
    return result;
}

int paths_make_directory(const char *path, uid_t uid, gid_t gid)
{
    return paths_make_parents(path, uid, gid) ?: make_one(path, uid, gid);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int paths_remove(const char *path)
{
    if (nftw(path, remove_one, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT &&
        errno != ENOTDIR)
        return -errno;
    return 0;
}
