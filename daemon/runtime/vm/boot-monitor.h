/*
 * The boot that prepares a tenant's template runs the tenant's commands in a machine that is no
 * sandbox, so it cannot be paused. It is killed if it passes the tenant's storage quota or its
 * share of the host. That loses nothing, since it can be repeated.
 */
#pragma once

#include "daemon/runtime/instance.h"

typedef struct BootMonitor BootMonitor;

/* Borrows its arguments until it is finished. */
BootMonitor *boot_monitor_start(const RuntimeLimits *limits, const char *tenant,
                                Instance *instance);

/* Frees MONITOR. If it killed the machine, it fails, and its reason replaces any in *ERROR. */
bool boot_monitor_finish(BootMonitor *monitor, GError **error);
