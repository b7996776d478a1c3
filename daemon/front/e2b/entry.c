#include "daemon/front/e2b/entry.h"

#include "common/timestamp.h"

typedef struct {
    const char *type, *name;
    char letter;
} Kind;

static const Kind *kind_of(const char *type)
{
    static const Kind kinds[] = {
        {"file", "FILE_TYPE_FILE", '-'},
        {"directory", "FILE_TYPE_DIRECTORY", 'd'},
        {"symlink", "FILE_TYPE_SYMLINK", 'L'},
        {NULL, "FILE_TYPE_UNSPECIFIED", '?'},
    };
    const Kind *kind = kinds;

    while (kind->type && !g_str_equal(kind->type, type))
        kind++;
    return kind;
}

static void add_permissions(json_object *info, const FileEntry *entry)
{
    char text[] = "?rwxrwxrwx";

    text[0] = kind_of(entry->type)->letter;
    for (int bit = 0; bit < 9; bit++)
        if (!(entry->mode & 1 << bit))
            text[9 - bit] = '-';
    message_set_string(info, "permissions", text);
    message_set_int(info, "mode", entry->mode & 0777);
}

static json_object *info_new(const FileEntry *entry, const char *type)
{
    json_object *info = json_object_new_object();

    message_set_string(info, "name", entry->name);
    message_set_string(info, "path", entry->path);
    message_set_string(info, "type", type);
    if (json_object_object_length(entry->metadata) > 0)
        json_object_object_add(info, "metadata", json_object_get(entry->metadata));
    return info;
}

/* A symlink has the type of what it leads to, unless it dangles. */
json_object *entry_info(const FileEntry *entry)
{
    json_object *info = info_new(entry, kind_of(entry->target_type ?: entry->type)->name);

    message_set_int(info, "size", entry->size);
    add_permissions(info, entry);
    message_set_string(info, "owner", entry->owner);
    message_set_string(info, "group", entry->group);
    timestamp_set(info, "modifiedTime", entry->modified_ms ?: -1);
    message_set_string(info, "symlinkTarget", entry->target_path ?: entry->target);
    return info;
}

json_object *entry_upload_info(const FileEntry *entry)
{
    return info_new(entry, "file");
}
