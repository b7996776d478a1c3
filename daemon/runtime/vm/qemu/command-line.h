/* A machine as QEMU's options. It names files relative to the machine's directory. */
#pragma once

#include "daemon/runtime/vm/qemu/launch.h"

/* The descriptors that QEMU then expects. */
#define QEMU_MONITOR_FD 3 /* a listening socket */
#define QEMU_LINK_FD 4    /* the same, or /dev/vhost-vsock */
#define QEMU_CONSOLE_FD 5 /* only if the console is logged */

void command_line_describe(const Launch *launch, GStrvBuilder *words);
