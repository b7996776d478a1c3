#include "daemon/store/images.h"

#include "common/files.h"
#include "common/ids.h"
#include "common/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define EROFS_MAGIC "\xe2\xe1\xf5\xe0"

enum {
    EROFS_SUPERBLOCK_OFFSET = 1024,
    EROFS_UUID_OFFSET = 48,
};

char *images_directory(const char *state_dir)
{
    return files_path(state_dir, "images");
}

char *images_path(const char *directory, const char *id)
{
    return files_path(directory, "%s.erofs", id);
}

/* mkfs.erofs gives each image a random UUID, which therefore identifies its contents. */
static char *read_uuid(const char *path, GError **error)
{
    auto_fd int fd = files_open(path, O_RDONLY, error);
    unsigned char superblock[128];

    if (fd < 0)
        return NULL;
    if (pread(fd, superblock, sizeof superblock, EROFS_SUPERBLOCK_OFFSET) != sizeof superblock ||
        memcmp(superblock, EROFS_MAGIC, 4) != 0) {
        fail(error, ERROR_DAMAGED, "%s is not an erofs image", path);
        return NULL;
    }
    return id_of_uuid(superblock + EROFS_UUID_OFFSET);
}

static bool link_or_copy(const char *from, const char *to, GError **error)
{
    if (g_file_test(to, G_FILE_TEST_EXISTS) || files_link(from, to, NULL))
        return true;

    g_autofree char *partial = g_strconcat(to, ".partial", NULL);
    unlink(partial);
    if (files_copy(from, partial, error) && files_sync(partial, error) &&
        (rename(partial, to) == 0 || fail_errno(error, "cannot rename %s", partial)))
        return true;
    unlink(partial);
    return false;
}

char *images_add_built_in(const char *directory, const char *path, GError **error)
{
    g_autofree char *id = read_uuid(path, error);
    g_autofree char *stored = id ? images_path(directory, id) : NULL;

    return id && link_or_copy(path, stored, error) ? g_steal_pointer(&id) : NULL;
}

/* The file is world-readable because every QEMU has its own uid. The directory controls access. */
static bool store_durably(const char *directory, const char *from, const char *to, GError **error)
{
    return link_or_copy(from, to, error) &&
           (chmod(to, 0644) == 0 || fail_errno(error, "cannot set the mode of %s", to)) &&
           files_sync(to, error) && files_sync(directory, error);
}

/* The operator's log gets the whole message, and the tenant gets paths relative to the state
 * directory. */
static void fail_without_host_path(const char *directory, const GError *cause, GError **error)
{
    g_autofree char *state_dir = g_path_get_dirname(directory);
    g_autofree char *prefix = g_strconcat(state_dir, "/", NULL);
    g_autoptr(GString) message = g_string_new(cause->message);

    if (g_string_replace(message, prefix, "", 0) > 0)
        g_warning("%s", cause->message);
    g_set_error_literal(error, cause->domain, cause->code, message->str);
}

char *images_add(const char *directory, const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *uuid = read_uuid(path, &cause);
    g_autofree char *id = id_new();
    g_autofree char *stored = images_path(directory, id);

    if (uuid && store_durably(directory, path, stored, &cause))
        return g_steal_pointer(&id);
    unlink(stored);
    fail_without_host_path(directory, cause, error);
    return NULL;
}

void images_remove(const char *directory, const char *id)
{
    g_autofree char *path = images_path(directory, id);

    unlink(path);
}

void images_sweep(const char *directory, GHashTable *keep)
{
    g_auto(GStrv) names = files_list(directory);

    for (char **name = names; *name; name++) {
        g_autofree char *id = g_strndup(*name, ID_LENGTH);
        g_autofree char *path = files_path(directory, "%s", *name);
        struct stat status;

        if (!g_hash_table_contains(keep, id) && stat(path, &status) == 0 && status.st_nlink == 1)
            unlink(path);
    }
}
