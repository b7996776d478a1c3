/*
 * The description of one machine, from which a launcher starts it.
 *
 * domain.c puts it into libvirt's words and command-line.c into QEMU's. Both must give the same
 * devices in the same order, since a snapshot taken under one resumes under the other.
 */
#pragma once

#include "daemon/runtime/vm/qemu/vm-config.h"

/* The files that only a booting machine has. */
#define FILE_KERNEL "vmlinux"
#define FILE_INITRAMFS "initramfs.cpio"
#define FILE_CONSOLE "console.log"

enum {
    /* The most that the emulator keeps of translated code. */
    TRANSLATION_CACHE_MB = 128
};

typedef struct {
    const char *id;
    const Host *host;
    const VmConfig *config;
    const char *directory;
    const char *link_socket; /* behind the virtio-serial port, if the machine has one */
    uid_t uid;

    /* A machine either boots the kernel in its directory, or waits for a device state. */
    bool boots;
    /* Only a guest that runs no tenant's code may write to a file on the host. */
    bool logs_console;
} Launch;

bool launch_hides_pmu(const Launch *launch);

/* The caller frees each result. */

/* What the machine ID is called on QEMU's command line. */
char *launch_name(const char *id);

char *launch_kernel_arguments(const Launch *launch);

/* The features that the guest's CPU goes without. */
GStrv launch_cpu_omissions(const Launch *launch);

/* The options that libvirt has no words for. DIRECTORY is the machine's. */
GStrv launch_board_options(const Launch *launch, const char *directory);
