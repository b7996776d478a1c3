/* A machine as libvirt's domain XML. */
#pragma once

#include "daemon/runtime/vm/qemu/launch.h"

/* How the launcher has arranged things on the host. */
typedef struct {
    const char *name;
    const char *view;           /* the machine's directory, as QEMU sees it */
    bool libvirt_limits;        /* libvirt's cgroup, not the jail's, caps the machine */
    const char *security_model; /* the one by which a libvirt daemon confines guests, or NULL */
} DomainPlace;

/* The caller frees the result. */
char *domain_describe(const Launch *launch, const DomainPlace *place);
