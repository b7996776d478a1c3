/* The daemon's errors name the API's members and units. This rewrites them in terms of the options
 * that the user typed. */
#pragma once

#include "cli/command.h"

/* Rewrites the message of ERROR in terms of COMMAND, which may be NULL: "'timeout_ms' must be a
 * whole number from 1 to 86400000" becomes "--timeout must be from 1ms to 24h". */
void flag_errors_reword(GError *error, const Command *command);
