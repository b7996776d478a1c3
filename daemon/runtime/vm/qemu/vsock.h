/* The host's end of a machine's vsock device. */
#pragma once

#include "common/errors.h"

#include <sys/types.h>

#define VSOCK_DEVICE "/dev/vhost-vsock"

/* Whether this process can give machines the device and dial them, and if not, why. */
bool vsock_check(GError **error);

/* A socket to the agent of the guest CID, or -1 with errno set. */
int vsock_connect(unsigned cid);

/*
 * The process in which the kernel handles the packets of the guest in QEMU. From Linux 6.4 on, that
 * is QEMU itself. Before, it is a kernel thread, which neither follows QEMU into another cgroup nor
 * counts towards its CPU time. Returns 0 if there is none to be seen.
 */
pid_t vsock_find_worker(pid_t qemu);
