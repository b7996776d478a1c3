#include "daemon/guest/files.h"

static json_object *file_request(const char *op, FileRef file)
{
    json_object *request = call_request(op);

    message_set_string(request, "path", file.path);
    message_set_string(request, "user", file.user);
    message_set_bool(request, "privileged", file.privileged);
    return request;
}

static void *parse_entry(json_object *message)
{
    FileEntry entry = {
        .name = g_strdup(message_string(message, "name", "")),
        .path = g_strdup(message_string(message, "path", "")),
        .type = g_strdup(message_string(message, "type", "other")),
        .owner = g_strdup(message_string(message, "owner", "")),
        .group = g_strdup(message_string(message, "group", "")),
        .target = g_strdup(message_string(message, "target", NULL)),
        .target_type = g_strdup(message_string(message, "target_type", NULL)),
        .target_path = g_strdup(message_string(message, "target_path", NULL)),
        .metadata = call_strings_of(message_member(message, "metadata", json_type_object)),
        .size = MAX(message_int(message, "size", 0), 0),
        .mode = message_int(message, "mode", 0) & 07777,
        .modified_ms = message_int(message, "modified_ms", 0),
    };

    return g_memdup2(&entry, sizeof entry);
}

void file_entry_free(FileEntry *entry)
{
    char *texts[] = {entry->name,  entry->path,   entry->type,        entry->owner,
                     entry->group, entry->target, entry->target_type, entry->target_path};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    json_object_put(entry->metadata);
    g_free(entry);
}

FileEntry *guest_file_of(const Call *call)
{
    return parse_entry(call_last_message(call));
}

static FileEntry *ask_for_entry(Caller caller, json_object *request, GError **error)
{
    g_autoptr(Call) call = call_ask(caller, request, error);

    return call ? guest_file_of(call) : NULL;
}

FileEntry *guest_stat(Caller caller, FileRef file, GError **error)
{
    return ask_for_entry(caller, file_request("file.stat", file), error);
}

FileEntry *guest_make_directory(Caller caller, FileRef file, GError **error)
{
    return ask_for_entry(caller, file_request("file.mkdir", file), error);
}

FileEntry *guest_move(Caller caller, FileRef file, const char *to, GError **error)
{
    json_object *request = file_request("file.move", file);

    message_set_string(request, "to", to);
    return ask_for_entry(caller, request, error);
}

bool guest_remove(Caller caller, FileRef file, bool recursive, GError **error)
{
    json_object *request = file_request("file.remove", file);

    message_set_bool(request, "recursive", recursive);
    return call_once(caller, request, error);
}

GPtrArray *guest_list_directory(Caller caller, FileRef file, int64_t depth, GError **error)
{
    json_object *request = file_request("file.list", file);

    message_set_int(request, "depth", depth);
    return call_list(caller, request, parse_entry, (GDestroyNotify)file_entry_free, error);
}

Call *guest_read_file(Caller caller, FileRef file, GError **error)
{
    return call_ask(caller, file_request("file.read", file), error);
}

Call *guest_read_tree(Caller caller, FileRef file, const char *name, GError **error)
{
    json_object *request = file_request("tree.read", file);

    message_set_string(request, "name", name);
    return call_ask(caller, request, error);
}

Call *guest_write_file(Caller caller, FileRef file, int64_t mode, json_object *metadata,
                       GError **error)
{
    json_object *request = file_request("file.write", file);

    if (mode >= 0)
        message_set_int(request, "mode", mode);
    if (metadata)
        json_object_object_add(request, "metadata", json_object_get(metadata));
    return call_open(caller, request, error);
}

Call *guest_write_tree(Caller caller, FileRef file, GError **error)
{
    return call_open(caller, file_request("tree.write", file), error);
}

static FileChange *change_new(json_object *message, const char *key)
{
    FileChange change = {g_strdup(message_string(message, key, "")),
                         g_strdup(message_string(message, "path", ""))};

    return g_memdup2(&change, sizeof change);
}

void file_change_free(FileChange *change)
{
    g_free(change->what);
    g_free(change->path);
    g_free(change);
}

Call *guest_watch(Caller caller, FileRef file, bool recursive, GError **error)
{
    json_object *request = file_request("file.watch", file);

    message_set_bool(request, "recursive", recursive);
    return call_ask(caller, request, error);
}

FileChange *guest_next_change(Call *call, GError **error)
{
    json_object *message = call_receive_message(call, error);

    return message ? change_new(message, "event") : NULL;
}

static void *parse_change(json_object *message)
{
    return change_new(message, "change");
}

GPtrArray *guest_list_changes(Caller caller, GError **error)
{
    return call_list(caller, call_request("file.changes"), parse_change,
                     (GDestroyNotify)file_change_free, error);
}
