/*
 * An isolate's side of service/command/interpreter.h, which describes the calls and checks what
 * they return. Each SESSION has an engine.
 */
#pragma once

#include "daemon/service/session.h"

/* It belongs to the session's thread. */
typedef struct IsolateCell IsolateCell;

/* REQUEST is as for the server in a guest: rootfs/README.md has its members. */
IsolateCell *isolate_cell_run(Session *session, json_object *request, GError **error);
void isolate_cell_close(IsolateCell *cell);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(IsolateCell, isolate_cell_close)

int isolate_cell_await(IsolateCell *cell, Deadline deadline, GError **error);

/* Valid until the next call. */
json_object *isolate_cell_next(IsolateCell *cell, GError **error);

/* Any other request of that server's. The answer is the caller's. */
json_object *isolate_context_call(Session *session, json_object *request, GError **error);
