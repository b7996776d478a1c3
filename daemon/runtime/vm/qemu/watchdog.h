/* hutchd's side of hutch-watchdog, which keeps the machines' deadlines while no hutchd runs. */
#pragma once

#include "daemon/privsep/privileged.h"

/* Takes over from the last hutchd's watchdog, and starts this one's. DIRECTORY holds the deadlines.
 * Machines that were stopped run again when it returns, so call it before talking to any. */
bool watchdog_start(Privileged *privileged, const char *directory, GError **error);

/* Writes the deadline of the QEMU PID to the file PATH. helpers/watchdog/deadline.h has the units.
 */
bool watchdog_set_deadline(const char *path, pid_t pid, int64_t expires_at_ms, int64_t cpu_limit_ms,
                           GError **error);
