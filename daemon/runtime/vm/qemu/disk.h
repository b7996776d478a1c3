/*
 * A machine's own disk: a short chain of qcow2 layers, of which it writes only the last. The host
 * creates empty layers and copies files, and never looks inside a layer that a guest has written.
 */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

/* Makes the first layer in DIRECTORY, with an empty file system. */
bool disk_format(const char *directory, VmConfig *config, GError **error);

typedef enum {
    /* The last layer passes from one owner to the next. */
    DISK_MOVE,
    /* The last layer is copied, so that both sides can go on without it changing. */
    DISK_COPY,
    /* All layers are frozen and shared. TO gets an empty one on top, or a copy of the last once
     * the chain is as long as it may get. */
    DISK_BRANCH,
} DiskHandover;

/* Gives the directory TO the disk in the directory FROM, and updates the count of layers. */
bool disk_hand_over(const char *from, const char *to, DiskHandover how, VmConfig *config,
                    GError **error);
