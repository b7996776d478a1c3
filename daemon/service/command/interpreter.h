/*
 * The interpreter: a server in the sandbox that runs cells of code in contexts, which keep their
 * variables. It is started when it is first needed, and brought along if the image has only
 * Python. rootfs/README.md has its protocol. In an isolate, the shim takes the server's place.
 *
 * The JSON that these functions return has the shapes in docs/api.md, whatever the guest sent, and
 * is the caller's.
 */
#pragma once

#include "daemon/service/session.h"

/* Borrows all that it points to. With no context, it runs in the default one of its language, and
 * with no language either, in Python's, or in an isolate in JavaScript's. */
typedef struct {
    const char *code;
    const char *language, *context;
    json_object *env; /* for this cell alone */
    int64_t timeout_ms;
} Cell;

/* It belongs to the session's thread. */
typedef struct CellRun CellRun;

/* Returns once the cell has found its context. */
CellRun *interpreter_run(Session *session, const Cell *cell, GError **error);

/* Interrupts a cell that is not done. */
void interpreter_close(CellRun *run);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CellRun, interpreter_close)

/* Waits for the cell's next event. Returns 1 once it is there, 0 at the deadline, or -1. */
int interpreter_await(CellRun *run, Deadline deadline, GError **error);

/* The cell's next event. The last is of the type "done". */
json_object *interpreter_next_event(CellRun *run, GError **error);
bool interpreter_event_is(json_object *event, const char *type);

/* Either may be NULL. */
typedef struct {
    const char *language, *cwd;
} ContextSpec;

json_object *interpreter_create_context(Session *session, const ContextSpec *spec, GError **error);
json_object *interpreter_list_contexts(Session *session, GError **error);
bool interpreter_restart_context(Session *session, const char *id, GError **error);
bool interpreter_remove_context(Session *session, const char *id, GError **error);
