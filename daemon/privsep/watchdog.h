/* hutchd's side of hutch-watchdog, which keeps the deadlines of machines and isolates while no
 * hutchd runs. Any thread may call. */
#pragma once

#include "daemon/privsep/privileged.h"
#include "helpers/watchdog/deadline.h"

/* Takes over from the last hutchd's watchdog, and starts this one's. Processes that were stopped
 * run again when it returns, so call it before talking to any. */
bool watchdog_start(Privileged *privileged, GError **error);

/* For the process of the jail ID. It waits for no disk, and for no other process. */
bool watchdog_set_deadline(const Privileged *privileged, const char *id, JailDeadline deadline,
                           GError **error);

void watchdog_forget(const Privileged *privileged, const char *id);
