/* A command in a sandbox, run as if it were local: with the client's input, output and signals. */
#pragma once

#include "cli/relay.h"

typedef struct {
    Client *client;
    Relay *relay;
    const char *sandbox;
    RelayMode mode;
} Foreground;

/* Runs COMMAND, a COMMAND of the API, to which this adds `stdin` and `pty`. Sets the status that
 * the client is to exit with. Fails, and kills the command, if any input or output was lost. */
bool foreground_run(const Foreground *foreground, json_object *command, int *exit_status,
                    GError **error);

/* The same for PROGRAM, the body of POST /v1/run, in an isolate of its own. It has no input, and
 * any signal ends it. */
bool foreground_run_program(const Foreground *foreground, json_object *program, int *exit_status,
                            GError **error);
