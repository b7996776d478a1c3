/*
 * A thread that feeds the client's standard input to a command.
 *
 * If input is lost on the way, the feeder kills the command: it must not take a part for the whole.
 */
#pragma once

#include "cli/client.h"

typedef struct Feeder Feeder;

/* False if standard input is /dev/null, which a command has anyway. */
bool feeder_is_needed(void);

Feeder *feeder_start(const Client *client, const char *sandbox, const char *pid);

/* Fails if the feeder has killed the command, or tried to. */
bool feeder_check(Feeder *feeder, GError **error);

/* Does not wait for the thread, whose read may never return. */
void feeder_release(Feeder *feeder);
