/* Commands in a sandbox. They get its default user and its environment. */
#pragma once

#include "daemon/runtime/vm/agent/processes.h"
#include "daemon/sandbox/visit.h"

bool commands_start(Visit *visit, const Command *command, int64_t *pid, GError **error);
bool commands_signal(Visit *visit, int64_t pid, int signal, GError **error);

/* A reader of one command's output. It outlasts pauses and lost links, but not its visit. */
typedef struct {
    Visit *visit;
    Call *call;
    OutputPlace place; /* of the next event */
    bool notes_exit;   /* as an event */
} Output;

Output *output_of_new_command(Visit *visit, const Command *command, GError **error);
Output *output_at(Visit *visit, OutputPlace place, GError **error);
bool output_next(Output *output, OutputEvent *event, GError **error);

/* As call_await(), for the next event. */
int output_await(Output *output, Deadline deadline, GError **error);
void output_close(Output *output);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_close)

/* Ends the command and all its descendants, for a caller who has gone. */
void output_kill_command(Output *output);
