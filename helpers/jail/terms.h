/* What hutchd knows of a jail. */
#pragma once

/* The one part of the host's files that QEMU's jail shows, read-only. */
#define JAIL_PROGRAMS "/usr"

#define JAIL_MAX_TASKS 256

/* Where workerd and esbuild see the directory that hutchd has made for them. */
#define JAIL_DIRECTORY "/work"

#define JAIL_MAX_FILE_BYTES (256 << 20)
#define JAIL_MAX_ESBUILD_CPU_SECONDS 60
