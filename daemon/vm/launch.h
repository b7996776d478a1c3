/* Everything that a launcher needs to start one machine. */
#pragma once

#include "daemon/vm/blueprint.h"

/* The files that only a booting machine has. */
#define FILE_KERNEL "vmlinux"
#define FILE_INITRAMFS "initramfs.cpio"
#define FILE_CONSOLE "console.log"

typedef struct {
    const char *id;
    const Host *host;
    const Blueprint *blueprint;
    const char *directory;
    uid_t uid;

    /* A machine either boots the kernel in its directory, or waits for a device state. */
    bool boots;
    /* Only a guest that runs no tenant's code may write to a file on the host. */
    bool logs_console;
} Launch;
