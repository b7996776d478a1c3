#include "daemon/guest/files.h"

static json_object *file_request(const char *op, FileRef file)
{
    json_object *request = call_request(op);

    message_set_string(request, "path", file.path);
    message_set_string(request, "user", file.user);
    message_set_bool(request, "privileged", file.privileged);
    return request;
}

static void *parse_entry(json_object *told)
{
    FileEntry entry = {
        .name = g_strdup(message_string(told, "name", "")),
        .path = g_strdup(message_string(told, "path", "")),
        .type = g_strdup(message_string(told, "type", "other")),
        .owner = g_strdup(message_string(told, "owner", "")),
        .group = g_strdup(message_string(told, "group", "")),
        .target = g_strdup(message_string(told, "target", NULL)),
        .target_type = g_strdup(message_string(told, "target_type", NULL)),
        .target_path = g_strdup(message_string(told, "target_path", NULL)),
        .metadata = call_strings_of(message_member(told, "metadata", json_type_object)),
        .size = MAX(message_int(told, "size", 0), 0),
        .mode = message_int(told, "mode", 0) & 07777,
        .modified_ms = message_int(told, "modified_ms", 0),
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
    auto_json json_object *request = file_request("file.stat", file);

    return ask_for_entry(caller, request, error);
}

FileEntry *guest_make_directory(Caller caller, FileRef file, GError **error)
{
    auto_json json_object *request = file_request("file.mkdir", file);

    return ask_for_entry(caller, request, error);
}

FileEntry *guest_move(Caller caller, FileRef file, const char *to, GError **error)
{
    auto_json json_object *request = file_request("file.move", file);

    message_set_string(request, "to", to);
    return ask_for_entry(caller, request, error);
}

bool guest_remove(Caller caller, FileRef file, bool recursive, GError **error)
{
    auto_json json_object *request = file_request("file.remove", file);

    message_set_bool(request, "recursive", recursive);
    return call_once(caller, request, error);
}

GPtrArray *guest_list_directory(Caller caller, FileRef file, int64_t depth, GError **error)
{
    auto_json json_object *request = file_request("file.list", file);

    message_set_int(request, "depth", depth);
    return call_list(caller, request, parse_entry, (GDestroyNotify)file_entry_free, error);
}

Call *guest_read_file(Caller caller, FileRef file, GError **error)
{
    auto_json json_object *request = file_request("file.read", file);

    return call_ask(caller, request, error);
}

Call *guest_read_tree(Caller caller, FileRef file, const char *name, GError **error)
{
    auto_json json_object *request = file_request("tree.read", file);

    message_set_string(request, "name", name);
    return call_ask(caller, request, error);
}

Call *guest_write_file(Caller caller, FileRef file, int64_t mode, json_object *metadata,
                       GError **error)
{
    auto_json json_object *request = file_request("file.write", file);

    if (mode >= 0)
        message_set_int(request, "mode", mode);
    if (metadata)
        json_object_object_add(request, "metadata", json_object_get(metadata));
    return call_open(caller, request, error);
}

Call *guest_write_tree(Caller caller, FileRef file, GError **error)
{
    auto_json json_object *request = file_request("tree.write", file);

    return call_open(caller, request, error);
}

static FileChange *change_new(json_object *told, const char *key)
{
    FileChange change = {g_strdup(message_string(told, key, "")),
                         g_strdup(message_string(told, "path", ""))};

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
    auto_json json_object *request = file_request("file.watch", file);

    message_set_bool(request, "recursive", recursive);
    return call_ask(caller, request, error);
}

FileChange *guest_next_change(Call *call, GError **error)
{
    json_object *told = call_receive_message(call, error);

    return told ? change_new(told, "event") : NULL;
}

static void *parse_change(json_object *told)
{
    return change_new(told, "change");
}

GPtrArray *guest_list_changes(Caller caller, GError **error)
{
    auto_json json_object *request = call_request("file.changes");

    return call_list(caller, request, parse_change, (GDestroyNotify)file_change_free, error);
}
