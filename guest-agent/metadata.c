#include "guest-agent/metadata.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

/* Programs written for E2B expect metadata under this prefix. */
#define PREFIX "user.e2b."

enum {
    PREFIX_LENGTH = sizeof PREFIX - 1,
    /* The limit for all names and values together. ext4 keeps a file's attributes in one block. */
    MAX_BYTES = 4096,
};

static bool is_ours(const char *name)
{
    return strncmp(name, PREFIX, PREFIX_LENGTH) == 0;
}

void metadata_describe(json_object *entry, const char *path)
{
    char names[2 * MAX_BYTES], value[MAX_BYTES];
    ssize_t length = listxattr(path, names, sizeof names), room = sizeof value;
    json_object *metadata = NULL;

    for (const char *name = names; name - names < length && room > 0; name += strlen(name) + 1) {
        ssize_t size = is_ours(name) ? getxattr(path, name, value, room) : -1;

        if (size < 0)
            continue;
        room -= size;
        metadata = metadata ?: message_add_object(entry, "metadata");
        json_object_object_add(metadata, name + PREFIX_LENGTH,
                               json_object_new_string_len(value, size));
    }
}

int metadata_check(json_object *metadata, Failure *failure)
{
    size_t total = 0;

    json_object_object_foreach (metadata, key, value) {
        if (!*key || PREFIX_LENGTH + strlen(key) > XATTR_NAME_MAX ||
            !json_object_is_type(value, json_type_string))
            return fail(failure, "invalid", "metadata needs keys of 1 to %d bytes, and strings",
                        XATTR_NAME_MAX - PREFIX_LENGTH);
        total += PREFIX_LENGTH + strlen(key) + json_object_get_string_len(value);
    }
    return total > MAX_BYTES
               ? fail(failure, "invalid", "the metadata is larger than %d bytes", MAX_BYTES)
               : 0;
}

static int remove_all(int fd)
{
    char names[2 * MAX_BYTES];
    ssize_t length = flistxattr(fd, names, sizeof names);

    if (length < 0)
        return errno == ENOTSUP ? 0 : -errno;
    for (const char *name = names; name - names < length; name += strlen(name) + 1)
        if (is_ours(name) && fremovexattr(fd, name) < 0)
            return -errno;
    return 0;
}

int metadata_replace(int fd, json_object *metadata)
{
    int result = remove_all(fd);

    if (result < 0)
        return result;
    json_object_object_foreach (metadata, key, value) {
        char name[XATTR_NAME_MAX + 1];

        snprintf(name, sizeof name, PREFIX "%s", key);
        if (fsetxattr(fd, name, json_object_get_string(value), json_object_get_string_len(value),
                      0) < 0)
            return -errno;
    }
    return 0;
}
