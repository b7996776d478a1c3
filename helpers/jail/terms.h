/* What hutchd and hutch-jail agree on. */
#pragma once

/* In the machine's directory: QEMU's pid, as the host sees it, and its own uid or 0. */
#define FILE_PID "qemu.pid"

/* The one part of the host's files that a jail shows, read-only. */
#define JAIL_PROGRAMS "/usr"

#define JAIL_MAX_TASKS 256
