/* Routes for a sandbox's files. */
#include "daemon/guest/files.h"

#include "common/timestamp.h"
#include "daemon/front/api/routes.h"
#include "daemon/front/operations.h"
#include "daemon/front/transfer.h"

enum {
    MAX_DEPTH = 1000
};

typedef struct {
    FileRef file;
    Caller caller;
    const char *to, *name, *mode;
    int64_t depth;
    bool recursive;
} Target;

/* A route's table: the path, the user, and whatever else it takes. */
#define TARGET_FIELDS(...)                                          \
    (const Field[])                                                 \
    {                                                               \
        {FIELD("path", TEXT, Target, file.path), .required = true}, \
            {FIELD("user", TEXT, Target, file.user)}, __VA_ARGS__   \
        {                                                           \
            0                                                       \
        }                                                           \
    }

/* Reads the query, and begins the session. */
static bool open_target(Context *context, const Field *fields, Target *target, GError **error)
{
    *target = (Target){.depth = 1};
    if (!context_read_query(context, fields, target, error) ||
        !context_begin_session(context, error))
        return false;
    target->caller = context->session->caller;
    target->file.user = target->file.user ?: context->session->user;
    return true;
}

static json_object *describe_entry(Context *context G_GNUC_UNUSED, void *item)
{
    const FileEntry *entry = item;
    json_object *reply = json_object_new_object();

    message_set_string(reply, "name", entry->name);
    message_set_string(reply, "path", entry->path);
    message_set_string(reply, "type", entry->type);
    message_set_int(reply, "size", entry->size);
    message_set_int(reply, "mode", entry->mode);
    message_set_string(reply, "owner", entry->owner);
    message_set_string(reply, "group", entry->group);
    timestamp_set(reply, "modified_at", entry->modified_ms ?: -1);
    message_set_string(reply, "target", entry->target);
    message_set_string(reply, "target_type", entry->target_type);
    return reply;
}

/* Takes ENTRY, which is NULL after a failure. */
static bool reply_entry(Context *context, unsigned status, FileEntry *entry)
{
    g_autoptr(FileEntry) owned = entry;

    return entry && context_reply(context, status, describe_entry(context, entry));
}

bool get_file(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, TARGET_FIELDS(), &target, error))
        return false;

    g_autoptr(Call) call = operation_read_file(context->session, target.file, error);
    return call && transfer_download(context->request, call, "application/octet-stream", error);
}

bool put_file(Context *context, GError **error)
{
    Target target;
    gint64 mode = -1;

    if (!open_target(context, TARGET_FIELDS({FIELD("mode", TEXT, Target, mode)}, ), &target,
                     error) ||
        !context_parse_mode(target.mode, 07777, &mode, error))
        return false;

    g_autoptr(Call) call = operation_write_file(context->session, target.file, mode, NULL, error);
    return call && transfer_upload(context->request, call, error) &&
           mounts_save_write(context->session, error) &&
           reply_entry(context, 200, guest_file_of(call));
}

bool delete_file(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, TARGET_FIELDS({FIELD("recursive", BOOL, Target, recursive)}, ),
                     &target, error))
        return false;
    mounts_note_write(context->session, "remove", target.file.path);
    return guest_remove(target.caller, target.file, target.recursive, error) &&
           session_emit_file(context->session, "file.removed", target.file, NULL) &&
           mounts_save_write(context->session, error) && context_reply_empty(context);
}

bool get_stat(Context *context, GError **error)
{
    Target target;

    return open_target(context, TARGET_FIELDS(), &target, error) &&
           reply_entry(context, 200, guest_stat(target.caller, target.file, error));
}

bool get_directory(Context *context, GError **error)
{
    Target target;

    if (!open_target(
            context,
            TARGET_FIELDS({FIELD("depth", INT, Target, depth), .least = 1, .most = MAX_DEPTH}, ),
            &target, error))
        return false;

    g_autoptr(GPtrArray) list =
        guest_list_directory(target.caller, target.file, target.depth, error);
    return context_reply_list(context, 200, list, describe_entry);
}

bool post_directory(Context *context, GError **error)
{
    Target target;

    return open_target(context, TARGET_FIELDS(), &target, error) &&
           reply_entry(context, 201,
                       operation_make_directory(context->session, target.file, error));
}

bool post_move(Context *context, GError **error)
{
    Target target;

    return open_target(context, TARGET_FIELDS({FIELD("to", TEXT, Target, to), .required = true}, ),
                       &target, error) &&
           reply_entry(context, 200,
                       operation_move(context->session, target.file, target.to, error));
}

bool get_tree(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, TARGET_FIELDS({FIELD("name", TEXT, Target, name)}, ), &target, error))
        return false;

    g_autoptr(Call) call = guest_read_tree(target.caller, target.file, target.name, error);
    return call && session_emit_file(context->session, "file.downloaded", target.file, NULL) &&
           transfer_download(context->request, call, "application/x-tar", error);
}

bool put_tree(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, TARGET_FIELDS(), &target, error))
        return false;
    mounts_note_write(context->session, "upload", target.file.path);

    g_autoptr(Call) call = guest_write_tree(target.caller, target.file, error);
    return call && session_emit_file(context->session, "file.uploaded", target.file, NULL) &&
           transfer_upload(context->request, call, error) &&
           mounts_save_write(context->session, error) && context_reply_empty(context);
}

bool get_watch(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, TARGET_FIELDS({FIELD("recursive", BOOL, Target, recursive)}, ),
                     &target, error))
        return false;

    g_autoptr(Call) call = guest_watch(target.caller, target.file, target.recursive, error);
    if (!call)
        return false;

    json_object *event = event_details("watching", target.file.path, NULL);
    context_begin_lines(context);
    while (context->write_event(context, event, error)) {
        g_autoptr(FileChange) change = guest_next_change(call, error);

        if (!change)
            break;
        event = event_details("event", change->what, "path", change->path, NULL);
    }
    return false;
}

static json_object *describe_change(Context *context G_GNUC_UNUSED, void *item)
{
    const FileChange *change = item;

    return event_details("change", change->what, "path", change->path, NULL);
}

bool get_changes(Context *context, GError **error)
{
    if (!context_begin_session(context, error))
        return false;

    g_autoptr(GPtrArray) list = guest_list_changes(context->session->caller, error);
    return context_reply_list(context, 200, list, describe_change);
}
