/* hutchd's side of hutch-watchdog, which keeps the machines' deadlines while no hutchd runs. */
#pragma once

#include "common/errors.h"

#include <stdint.h>
#include <sys/types.h>

/* Takes over from the last hutchd's watchdog, and starts PROGRAM as this one's. DIRECTORY holds the
 * records. Machines that were stopped run again when it returns, so call it before talking to any.
 */
bool watchdog_start(const char *program, const char *directory, GError **error);

/* Sets the deadline of the QEMU PID in its record, the file PATH. watchdog/record.h has the units.
 */
bool watchdog_set_deadline(const char *path, pid_t pid, int64_t expires_at_ms, int64_t cpu_limit_ms,
                           GError **error);
