/*
 * The boot that prepares a tenant's template runs the tenant's commands in a machine that is no
 * sandbox, so it cannot be paused. It is killed if it passes the tenant's storage quota or its
 * share of the host. That loses nothing, since it can be repeated.
 */
#pragma once

#include "daemon/runtime/vm/qemu/machine.h"
#include "daemon/sandbox/sandbox.h"

typedef struct BootWatch BootWatch;

/* Borrows its arguments until it is finished. */
BootWatch *boot_watch_start(Sandboxes *sandboxes, const char *tenant, Machine *machine);

/* Frees WATCH. If it killed the machine, it fails, and its reason replaces any in *ERROR. */
bool boot_watch_finish(BootWatch *watch, GError **error);
