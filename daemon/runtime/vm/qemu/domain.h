/* A machine as libvirt's domain XML. */
#pragma once

#include "daemon/runtime/vm/qemu/launch.h"

typedef struct {
    const char *name;
    const char *directory; /* the machine's */

    /* With the embedded driver: hutch-emulator, and the socket at which it finds hutchd. Without
     * them the domain is for a libvirt daemon, which sets QEMU's uid and limits itself. */
    const char *emulator, *emulator_socket;
    const char *security_model; /* the one by which a libvirt daemon confines guests, or NULL */
} DomainOptions;

/* The caller frees the result. */
char *domain_describe(const Launch *launch, const DomainOptions *options);
