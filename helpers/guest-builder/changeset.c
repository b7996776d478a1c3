/*
 * A whiteout hides only files from earlier layers, wherever it appears in its own layer. So the
 * paths that this layer has written are remembered, and are not removed.
 */
#include "helpers/guest-builder/changeset.h"

#include "helpers/guest-builder/paths.h"
#include "helpers/guest-builder/unpack.h"

#include <dirent.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

typedef void *PathSet;

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static int remember_with_parents(PathSet *written, const char *path)
{
    char partial[PATH_MAX];

    strcpy(partial, path);
    while (*partial && !tfind(partial, written, compare)) {
        char *copy = strdup(partial);

        if (!copy || !tsearch(copy, written, compare))
            return -ENOMEM;
        *strrchr(partial, '/') = '\0';
    }
    return 0;
}

static int hide(PathSet *written, const char *path);

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int hide_children(PathSet *written, const char *directory)
{
    auto_free struct dirent **children = NULL;
    auto_free char *path = malloc(PATH_MAX);
    int count = scandir(directory, &children, is_child, NULL);
    int result = path ? 0 : -ENOMEM;

    for (int i = 0; i < count; i++) {
        result = result ?: paths_join(directory, children[i]->d_name, path) ?: hide(written, path);
        free(children[i]);
    }
    return result;
}

static bool is_real_directory(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int hide(PathSet *written, const char *path)
{
    if (!tfind(path, written, compare))
        return paths_remove(path);
    return is_real_directory(path) ? hide_children(written, path) : 0;
}

static int apply_whiteout(PathSet *written, const char *path)
{
    const char *leaf = paths_leaf(path), *name = leaf + strlen(WHITEOUT);
    char directory[PATH_MAX], hidden[PATH_MAX];

    paths_join(path, "..", directory);
    if (strcmp(leaf, OPAQUE) == 0)
        return hide_children(written, directory);
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return -EINVAL;
    return paths_join(directory, name, hidden) ?: hide(written, hidden);
}

/* Two directories merge. Anything else replaces what was there, even a symlink to a directory. */
static int remove_existing(struct archive_entry *entry, const char *path)
{
    if (archive_entry_filetype(entry) == AE_IFDIR && is_real_directory(path))
        return 0;
    return strcmp(path, "/") == 0 ? -EISDIR : paths_remove(path);
}

static int admit(Job *job, struct archive_entry *entry, void *written)
{
    if (unpack_rebase(job, entry, "/") < 0)
        return -EINVAL;

    const char *path = archive_entry_pathname(entry);
    bool hides = strncmp(paths_leaf(path), WHITEOUT, strlen(WHITEOUT)) == 0;
    int result = remember_with_parents(written, path)
                     ?: (hides ? apply_whiteout(written, path) : remove_existing(entry, path));

    return result < 0 ? fail_with(job->failure, result, "cannot apply %.300s", path) : !hides;
}

int changeset_apply(Job *job, int fd)
{
    PathSet written = NULL;
    int result = unpack(job, fd, admit, &written);

    tdestroy(written, free);
    return result;
}
