/*
 * What hutchd and hutch-emulator agree on.
 *
 * hutch-emulator connects to a Unix socket and sends its pid, by which hutchd reads its arguments,
 * with the descriptors that those name, in the same order. hutchd answers with QEMU's pid, or
 * closes the connection if QEMU could not be started.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

/* The environment variable that holds the socket's path. libvirt's probes run without it. */
#define EMULATOR_SOCKET_VARIABLE "HUTCH_EMULATOR_SOCKET"

enum {
    /* The monitor, the serial link and the console. */
    EMULATOR_MAX_FDS = 3
};

/* The place in ARGUMENT of a descriptor's number, or NULL if it names none. libvirt passes
 * descriptors only in the values of `-chardev socket` and `-add-fd`. */
static inline const char *emulator_find_fd(const char *argument)
{
    const char *found = strstr(argument, ",fd=");
    bool passes_fd = strncmp(argument, "socket,", 7) == 0 || strncmp(argument, "set=", 4) == 0;

    return found && passes_fd ? found + strlen(",fd=") : NULL;
}
