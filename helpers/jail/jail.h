/* The isolation layers around a QEMU. Each function applies to the calling process, or exits with a
 * message. QEMU adds a second seccomp filter itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    const char *name; /* of the root's mount, so that /proc/PID/mounts tells whose QEMU this is */
    const char *disk; /* the one file in the machine's directory that may be written */
    uid_t uid;        /* 0 to stay the caller, who then has no namespaces */
    bool kvm;
} Jail;

/* Applies all layers. The machine's directory must be the current one. With a uid, the process must
 * have a mount namespace of its own, and is left with no capability and no way to gain one. */
void jail_enter(const Jail *jail);

/* Leaves in sight the programs, the devices and the machine's directory. */
void jail_change_root(const Jail *jail);

/* Leaves in reach the same files, where the kernel has Landlock. */
void jail_restrict_files(const Jail *jail);

void jail_restrict_calls(void);
