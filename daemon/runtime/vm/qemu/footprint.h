/* What machines and snapshots take of the host's disk and memory, in bytes. Any thread may call. */
#pragma once

#include "daemon/runtime/sizes.h"
#include "daemon/runtime/vm/qemu/machine.h"

/* COUNTED is a set of inode numbers: files in it are left out, and the others added to it. */
Footprint machine_footprint(const Machine *machine, GHashTable *counted);

/* The files that nothing else shares. */
Footprint snapshot_own_footprint(const Hypervisor *hypervisor, const char *id);

/* The layer that it writes to. */
int64_t machine_written_disk(const Machine *machine);

/* The memory that the host cannot take back from it. A snapshot of it writes at most as much. */
int64_t machine_written_memory(const Machine *machine);
