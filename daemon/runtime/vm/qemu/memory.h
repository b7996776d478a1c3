/*
 * A guest's memory in files.
 *
 * QEMU maps the file `memory` privately, so the pages that the guest has written are exactly
 * QEMU's anonymous pages in that mapping. They are saved as a difference: `memory.diff` has each at
 * its own offset, and `memory.pages` has a bit for each. A restore either writes them back into
 * the new QEMU, or first merges the difference with the old `memory` to make a new one.
 */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

#define FILE_MEMORY_DIFF "memory.diff"
#define FILE_MEMORY_PAGES "memory.pages"

/* Makes a memory file of zeros in DIRECTORY. */
bool memory_create(const char *directory, int64_t size, GError **error);

/* Saves what the guest in a stopped QEMU has written. */
bool memory_save_difference(const QemuMemory *qemu, int64_t size, const char *directory,
                            GError **error);

/* Writes the difference in DIRECTORY into a QEMU that has not yet run. */
bool memory_load_difference(const QemuMemory *qemu, int64_t size, const char *directory,
                            GError **error);

/* The bytes that memory_load_difference() would write. */
int64_t memory_difference_size(const char *directory);

/* Fills the gaps in the difference from `memory`, and links it in that file's place. At every step
 * the three files together still give the same memory; afterwards `memory` alone does. That
 * holds across a crash of the host only if DURABLE. */
bool memory_merge(const char *directory, int64_t size, bool durable, GError **error);
