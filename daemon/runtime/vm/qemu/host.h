/* What this host offers to machines, found once at start. */
#pragma once

#include "daemon/privsep/privileged.h"

#include <stdint.h>
#include <sys/types.h>

#define ACCELERATOR_KVM "kvm"
#define ACCELERATOR_TCG "tcg"
/* The accelerator, the transport and the launcher of a host that runs no machines. */
#define HOST_NONE "none"
#define TRANSPORT_VSOCK "vsock"
#define TRANSPORT_SERIAL "serial"

typedef struct {
    const char *accelerator;
    bool jails;        /* machines get uids of their own, which takes a helper that is root */
    bool allows_vsock; /* at least for a guest that was saved with it */
    char *cpu_vendor, *cpu_model;
    GStrv cpu_flags;
    unsigned tsc_khz;
    char *boot_id;

    /* Filled in once the launcher is open. */
    const char *transport; /* of the guests that boot here */
    const char *launcher;
    unsigned long qemu_version;
} Host;

/* ACCELERATOR and TRANSPORT are a name above, or "auto". */
bool host_probe(Host *host, Privileged *privileged, const char *accelerator, const char *transport,
                GError **error);

bool host_is_emulating(const Host *host);

/* Whether the host has it, and if not, why. */
bool host_check_kvm(const Host *host, Privileged *privileged, GError **error);

/* "10.0.2", or HOST_NONE for 0. The caller frees it. */
char *host_format_version(unsigned long version);
