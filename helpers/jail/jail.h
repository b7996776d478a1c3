/* The isolation layers around a QEMU, a workerd or an esbuild. Each function applies to the calling
 * process, or exits with a message. QEMU adds a second seccomp filter itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    JAIL_QEMU,
    JAIL_WORKERD,
    JAIL_ESBUILD,
} JailKind;

typedef struct {
    JailKind kind;
    const char *name;    /* of the root's mount, so that /proc/PID/mounts tells whose it is */
    const char *program; /* its path on the host */
    uid_t uid;           /* 0 to stay the caller */

    /* QEMU's. */
    const char *disk; /* the one file in the machine's directory that may be written */
    bool kvm;

    /* The others'. */
    unsigned memory_mb;
} Jail;

/* The flags for clone() that give the process what jail_enter() needs. A QEMU without a uid has no
 * namespaces. The other programs then have a user namespace, whose ids the parent must map. */
unsigned long jail_namespaces(const Jail *jail);

/* Where the program is, for the process that has entered the jail. */
const char *jail_program(const Jail *jail);

/* Applies all layers. The jail's directory must be the current one. In namespaces, the program that
 * the process runs next has no capability and no way to gain one. */
void jail_enter(const Jail *jail);

/* Leaves in sight the program, the devices and the jail's directory. */
void jail_change_root(const Jail *jail);

/* Leaves in reach the same files, where the kernel has Landlock. */
void jail_restrict_files(const Jail *jail);

/* For QEMU, this denies some system calls. */
void jail_deny_calls(void);

/* For the others, this denies all but some. */
void jail_allow_calls(JailKind kind);
