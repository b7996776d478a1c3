#include "daemon/front/operations.h"

#include "daemon/guest/processes.h"
#include "daemon/service/command/interpreter.h"

const Field terminal_size_fields[] = {
    {FIELD("rows", INT, TerminalSize, rows), .least = 1, .most = UINT16_MAX, .required = true},
    {FIELD("cols", INT, TerminalSize, cols), .least = 1, .most = UINT16_MAX, .required = true},
    {0},
};

Call *operation_read_file(Session *session, FileRef file, GError **error)
{
    Call *call = guest_read_file(session->caller, file, error);

    if (call)
        session_emit_file(session, "file.downloaded", file, NULL);
    return call;
}

Call *operation_write_file(Session *session, FileRef file, int64_t mode, json_object *metadata,
                           GError **error)
{
    mounts_note_write(session, "upload", file.path);
    Call *call = guest_write_file(session->caller, file, mode, metadata, error);
    if (call)
        session_emit_file(session, "file.uploaded", file, NULL);
    return call;
}

FileEntry *operation_make_directory(Session *session, FileRef file, GError **error)
{
    mounts_note_write(session, "mkdir", file.path);
    g_autoptr(FileEntry) made = guest_make_directory(session->caller, file, error);
    return made && mounts_save_write(session, error) ? g_steal_pointer(&made) : NULL;
}

FileEntry *operation_move(Session *session, FileRef file, const char *to, GError **error)
{
    mounts_note_write(session, "move", file.path);
    g_autoptr(FileEntry) moved = guest_move(session->caller, file, to, error);
    if (!moved)
        return NULL;
    session_emit_file(session, "file.moved", file, to);
    return mounts_save_write(session, error) ? g_steal_pointer(&moved) : NULL;
}

static const char *last_segment(const Context *context)
{
    return context->segments[g_strv_length(context->segments) - 1];
}

bool get_contexts(Context *context, GError **error)
{
    return context_begin_any_session(context, error) &&
           context_reply(context, 200, interpreter_list_contexts(context->session, error));
}

bool post_context_restart(Context *context, GError **error)
{
    return context_begin_any_session(context, error) &&
           interpreter_restart_context(context->session, last_segment(context), error) &&
           context_reply_empty(context);
}

bool delete_context(Context *context, GError **error)
{
    return context_begin_any_session(context, error) &&
           interpreter_remove_context(context->session, last_segment(context), error) &&
           context_reply_empty(context);
}
