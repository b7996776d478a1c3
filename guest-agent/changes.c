/*
 * `file.changes` compares the guest's files with the template's image. The overlay's upper layer
 * says where to look, so the cost follows what was written and not the size of the image.
 *
 * A directory that was renamed, or removed and made again, hides the image's directory of that
 * name without a whiteout for each file. Beneath one, every name on either side is compared.
 */
#include "guest-agent/managed-file.h"
#include "guest-agent/operations.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    BLOCK_SIZE = 32 * 1024
};

typedef struct {
    List list;
    char path[PATH_MAX];
    char blocks[2][BLOCK_SIZE];
} Comparison;

static bool same_contents(Comparison *comparison, const Layers *in, const char *name)
{
    auto_fd int old = openat(in->image, name, O_RDONLY | O_CLOEXEC);
    auto_fd int new = openat(in->merged, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    ssize_t count;

    while ((count = read(old, comparison->blocks[0], BLOCK_SIZE)) > 0)
        if (read(new, comparison->blocks[1], count) != count ||
            memcmp(comparison->blocks[0], comparison->blocks[1], count) != 0)
            return false;
    return count == 0;
}

static bool same_target(Comparison *comparison, const Layers *in, const char *name)
{
    ssize_t length = readlinkat(in->image, name, comparison->blocks[0], BLOCK_SIZE);

    return length >= 0 &&
           readlinkat(in->merged, name, comparison->blocks[1], BLOCK_SIZE) == length &&
           memcmp(comparison->blocks[0], comparison->blocks[1], length) == 0;
}

/* A change of timestamps alone does not count. */
static bool differs(Comparison *comparison, const Layers *in, const char *name,
                    const struct stat *old, const struct stat *new)
{
    if (old->st_mode != new->st_mode || old->st_uid != new->st_uid || old->st_gid != new->st_gid)
        return true;
    if (S_ISREG(new->st_mode))
        return old->st_size != new->st_size || !same_contents(comparison, in, name);
    return S_ISLNK(new->st_mode) && !same_target(comparison, in, name);
}

static bool is_agents_directory(const char *path)
{
    return boot_makes_directory(path) || managed_file_is_beneath(path);
}

/* The kind of change to NAME, or NULL for none. */
static const char *classify(Comparison *comparison, const Layers *in, const char *name)
{
    struct stat old;
    struct stat new;
    bool existed = fstatat(in->image, name, &old, AT_SYMLINK_NOFOLLOW) == 0;

    if (fstatat(in->merged, name, &new, AT_SYMLINK_NOFOLLOW) < 0)
        return existed ? "deleted" : NULL;
    if (managed_file_is_untouched(comparison->path, &new))
        return NULL;
    if (!existed)
        return S_ISDIR(new.st_mode) && is_agents_directory(comparison->path) ? NULL : "added";
    return differs(comparison, in, name, &old, &new) ? "modified" : NULL;
}

static int report(Comparison *comparison, const char *change)
{
    json_object *item = json_object_new_object();

    message_set_string(item, "change", change);
    message_set_string(item, "path", comparison->path);
    return list_add(&comparison->list, item);
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool hides_the_image(int upper)
{
    char opaque = 0;

    fgetxattr(upper, "trusted.overlay.opaque", &opaque, 1);
    return opaque == 'y' || fgetxattr(upper, "trusted.overlay.redirect", NULL, 0) >= 0;
}

static int compare_directory(Comparison *comparison, const Layers *in);

static int descend(Comparison *comparison, const Layers *in, const char *name)
{
    auto_fd int merged = open_directory(in->merged, name);

    if (merged < 0)
        return 0;

    auto_fd int image = open_directory(in->image, name);
    auto_fd int upper = open_directory(in->upper, name);
    bool upper_has_all_changes = upper >= 0 && !hides_the_image(upper);
    return compare_directory(comparison,
                             &(Layers){image, upper_has_all_changes ? upper : -1, merged});
}

static int compare_name(Comparison *comparison, const Layers *in, const char *name)
{
    size_t length = strlen(comparison->path);
    size_t room = sizeof comparison->path - length;

    if ((size_t)snprintf(comparison->path + length, room, "/%s", name) >= room)
        return fail_with(&comparison->list.request->failure, -ENAMETOOLONG, "cannot compare %s",
                         comparison->path);

    const char *change = classify(comparison, in, name);
    int result = (change ? report(comparison, change) : 0) ?: descend(comparison, in, name);
    comparison->path[length] = '\0';
    return result;
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Compares the names in DIRECTORY that are not in EXCEPT, which may be -1. */
static int compare_names(Comparison *comparison, const Layers *in, int directory, int except)
{
    auto_free struct dirent **names = NULL;
    int count = scandirat(directory, ".", &names, is_child, alphasort);
    int result = 0;

    if (count < 0 && errno != ENOENT)
        return fail_with(&comparison->list.request->failure, -errno, "cannot read %s/",
                         comparison->path);
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;

        if (result == 0 && (except < 0 || faccessat(except, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0))
            result = compare_name(comparison, in, name);
        free(names[i]);
    }
    return result;
}

/* IN holds the same directory in each layer, with -1 if the image or the upper layer lacks it. */
static int compare_directory(Comparison *comparison, const Layers *in)
{
    if (in->upper >= 0)
        return compare_names(comparison, in, in->upper, -1);
    return compare_names(comparison, in, in->merged, -1)
               ?: in->image >= 0 ? compare_names(comparison, in, in->image, in->merged)
                                 : 0;
}

int op_file_changes(Request *request)
{
    auto_free Comparison *comparison = calloc(1, sizeof *comparison);

    if (!comparison)
        return fail_with(&request->failure, -ENOMEM, "cannot list the changes");
    comparison->list.request = request;

    int result =
        compare_directory(comparison, &request->agent->layers) ?: list_finish(&comparison->list);
    list_clear(&comparison->list);
    return result;
}
