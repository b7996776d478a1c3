/* What both APIs do in a sandbox in the same way. */
#pragma once

#include "daemon/front/context.h"

/* Reads a TerminalSize. */
extern const Field terminal_size_fields[];

/* As their namesakes in guest/files.h, with the events that go with them. */
Call *operation_read_file(Session *session, FileRef file, GError **error);

/* Call mounts_save_write() once the file is complete. */
Call *operation_write_file(Session *session, FileRef file, int64_t mode, json_object *metadata,
                           GError **error);

/* These also save the change, if it is to a workspace. */
FileEntry *operation_make_directory(Session *session, FileRef file, GError **error);
FileEntry *operation_move(Session *session, FileRef file, const char *to, GError **error);

/* The interpreter's contexts. The last star of the route is the id. */
Handler get_contexts, post_context_restart, delete_context;
