/* Pausing every sandbox before the host restarts, and resuming them afterwards. Any thread may
 * call.
 */
#pragma once

#include "daemon/sandbox/sandboxes.h"

/* Admits nothing more, and pauses all that run. Each keeps what is left of its lifetime. If one
 * cannot be paused, this fails after the rest have been, and the host stays closed. Those without
 * a guest are ended, once their requests have finished or have had some seconds to. */
bool sandboxes_drain(Sandboxes *sandboxes, int64_t *paused, GError **error);

/* Admits again, and resumes those that a drain paused, under this daemon or an earlier one. */
bool sandboxes_undrain(Sandboxes *sandboxes, int64_t *resumed, GError **error);

bool sandboxes_are_draining(Sandboxes *sandboxes);
