/* Gives back the space of a snapshot's memory. */
#pragma once

#include "daemon/runtime/vm/qemu/hypervisor.h"

/* Afterwards only machine_boot_disk() can start from it. Any thread may call. */
void snapshot_drop_memory(Hypervisor *hypervisor, const char *id);
