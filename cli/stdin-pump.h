/*
 * A thread that copies the client's standard input to a command.
 *
 * If input is lost on the way, the pump kills the command, which must not treat partial input as
 * complete.
 */
#pragma once

#include "cli/client.h"

typedef struct StdinPump StdinPump;

/* False if standard input is /dev/null, which a command has anyway. */
bool stdin_pump_is_needed(void);

StdinPump *stdin_pump_start(const Client *client, const char *sandbox, const char *pid);

/* Fails if the pump has killed the command, or tried to. */
bool stdin_pump_check(StdinPump *pump, GError **error);

/* Does not wait for the thread, whose read may never return. */
void stdin_pump_release(StdinPump *pump);
