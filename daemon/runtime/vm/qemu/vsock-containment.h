/*
 * All guests and all of the host's processes share one space of vsock addresses. A guest is
 * contained when two things hold:
 *
 * - It reaches no listener on the host. The kernel makes the socket for a guest's connection in
 *   that guest's vhost worker. A BPF program on the machines' cgroup denies them every new vsock
 *   socket, so the guest gets a reset. hutchd dials from outside the cgroup, and is not affected.
 * - It reaches no other guest's link. For that, the kernel must compare a packet's source with the
 *   peer of the socket that it goes to, which it does since the fix of CVE-2026-99123.
 */
#pragma once

#include "daemon/privsep/privileged.h"

typedef struct {
    char *problem; /* why guests are not contained, or NULL */
    const char *fix;
} VsockContainment;

/* Does what this host allows. The program stays with the cgroup when hutchd exits. */
VsockContainment vsock_contain(Privileged *privileged, bool has_cgroups);
