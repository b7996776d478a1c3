/* The directory in which embedded libvirt keeps its settings, its cache and its domains. */
#pragma once

#include "daemon/runtime/vm/qemu/launcher.h"

/*
 * Makes ROOT ready for a new driver. That driver starts without domains, since reconnecting would
 * have it signal the pids of processes that may be long gone. Those of the machines IDS that an
 * earlier driver has left pass to DIRECT, which dials their monitors.
 */
bool libvirt_root_prepare(const char *root, char **ids, Launcher *direct, GError **error);
