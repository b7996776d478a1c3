/* The filesystem service: calls on one path. */
#include "daemon/front/e2b/connect.h"
#include "daemon/front/e2b/entry.h"
#include "daemon/front/operations.h"

typedef struct {
    FileRef file;
    Caller caller;
    const char *to;
    int64_t depth;
} Target;

static const Field path_fields[] = {
    {FIELD("path", TEXT, Target, file.path), .required = true},
    {0},
};

/* An empty path is left out of a message. Where that is allowed, it is the user's home. */
static bool open_target(Context *context, const Field *fields, Target *target, GError **error)
{
    *target = (Target){.file.path = "."};
    if (!connect_read(context, fields, target, error) || !context_begin_session(context, error))
        return false;
    target->caller = context->session->caller;
    target->file = e2b_file(context, target->file.path, request_basic_user(context->request));
    return true;
}

/* Takes ENTRY, which is NULL after a failure. */
static bool reply_entry(Context *context, FileEntry *entry)
{
    g_autoptr(FileEntry) owned = entry;

    return entry && connect_reply(context, connect_wrap("entry", entry_info(entry)));
}

bool rpc_stat(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("path", TEXT, Target, file.path), .may_be_empty = true},
        {0},
    };
    Target target;

    return open_target(context, fields, &target, error) &&
           reply_entry(context, guest_stat(target.caller, target.file, error));
}

bool rpc_make_dir(Context *context, GError **error)
{
    Target target;

    return open_target(context, path_fields, &target, error) &&
           reply_entry(context, operation_make_directory(context->session, target.file, error));
}

bool rpc_move(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("source", TEXT, Target, file.path), .required = true},
        {FIELD("destination", TEXT, Target, to), .required = true},
        {0},
    };
    Target target;

    return open_target(context, fields, &target, error) &&
           reply_entry(context, operation_move(context->session, target.file, target.to, error));
}

bool rpc_list_dir(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("path", TEXT, Target, file.path), .may_be_empty = true},
        {FIELD("depth", INT, Target, depth), .most = UINT32_MAX},
        {0},
    };
    Target target;

    if (!open_target(context, fields, &target, error))
        return false;

    g_autoptr(GPtrArray) list =
        guest_list_directory(target.caller, target.file, target.depth ?: 1, error);
    if (!list)
        return false;

    json_object *entries = json_object_new_array();
    for (guint i = 0; i < list->len; i++)
        json_object_array_add(entries, entry_info(list->pdata[i]));
    return connect_reply(context, connect_wrap("entries", entries));
}

/* Succeeds if there is nothing to remove. */
bool rpc_remove(Context *context, GError **error)
{
    Target target;

    if (!open_target(context, path_fields, &target, error))
        return false;
    mounts_note_write(context->session, "remove", target.file.path);
    if (!guest_remove(target.caller, target.file, true, error) &&
        !error_is(*error, ERROR_NOT_FOUND))
        return false;
    if (!*error)
        session_emit_file(context->session, "file.removed", target.file, NULL);
    g_clear_error(error);
    return mounts_save_write(context->session, error) && connect_reply(context, NULL);
}
