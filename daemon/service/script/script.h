/*
 * Runs a bundle in an isolate as a program, which prints and exits as a machine's command does.
 * An isolate runs one script or cell at a time, and later ones wait.
 */
#pragma once

#include "daemon/guest/processes.h"
#include "daemon/service/bundle/bundle.h"
#include "daemon/service/session.h"

/* Scripts, cells and handlers all need it. */
void script_service_add(Sandboxes *sandboxes);

/* Borrows all that it points to. Only `bundle` is needed. */
typedef struct {
    Bundle *bundle;
    json_object *args; /* an array of strings, for process.argv after the file's name */
    json_object *env;  /* an object of strings, on top of the sandbox's variables */
    GBytes *input;     /* all of its standard input; without it, a read fails */
    int64_t timeout_ms;
} Script;

/* It belongs to the session's thread, and must not outlast the session. */
typedef struct ScriptRun ScriptRun;

/* SESSION has an engine. */
ScriptRun *script_run(Session *session, const Script *script, GError **error);

/* Closing a script that has not exited interrupts it. */
void script_close(ScriptRun *run);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScriptRun, script_close)

/* Gives OUTPUT_DATA, and OUTPUT_EXIT last. An engine that runs out of memory gives an exit as well.
 * If it ends otherwise, this fails with the sandbox's reason, after all that was printed. */
bool script_next(ScriptRun *run, OutputEvent *event, GError **error);

/* As call_await(), for the next event. */
int script_await(ScriptRun *run, Deadline deadline, GError **error);
