#include "guest-agent/entry.h"

#include "guest-agent/metadata.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *type_name(mode_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "other";
}

static void add_owner(json_object *entry, const struct stat *status, OwnerCache *owners)
{
    if (!*owners->user || owners->uid != status->st_uid)
        account_user_name(owners->uid = status->st_uid, owners->user);
    if (!*owners->group || owners->gid != status->st_gid)
        account_group_name(owners->gid = status->st_gid, owners->group);
    message_set_string(entry, "owner", owners->user);
    message_set_string(entry, "group", owners->group);
}

static void add_target(json_object *entry, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    struct stat status;

    target[length < 0 ? 0 : length] = '\0';
    message_set_string(entry, "target", target);
    if (stat(path, &status) == 0)
        message_set_string(entry, "target_type", type_name(status.st_mode));
    message_set_string(entry, "target_path", realpath(path, target));
}

json_object *entry_describe(const char *path, const struct stat *status, OwnerCache *owners)
{
    json_object *entry = json_object_new_object();

    message_set_string(entry, "name", path[1] ? basename(path) : path);
    message_set_string(entry, "path", path);
    message_set_string(entry, "type", type_name(status->st_mode));
    message_set_int(entry, "size", status->st_size);
    message_set_int(entry, "mode", status->st_mode & ALLPERMS);
    add_owner(entry, status, owners);
    message_set_int(entry, "modified_ms",
                    status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000);
    if (S_ISLNK(status->st_mode))
        add_target(entry, path);
    metadata_describe(entry, path);
    return entry;
}
