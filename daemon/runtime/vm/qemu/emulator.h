/*
 * hutchd's side of hutch-emulator, the program that embedded libvirt runs in place of QEMU. It
 * receives libvirt's command line, and has the privileged helper start QEMU with it in a jail.
 *
 * An Emulator serves one start. It has a thread, because the caller is inside libvirt meanwhile.
 */
#pragma once

#include "daemon/runtime/vm/qemu/launcher.h"

typedef struct Emulator Emulator;

/* Listens at SOCKET_PATH. LAUNCH must last until emulator_finish(). */
Emulator *emulator_listen(const Launcher *launcher, const Launch *launch, const char *socket_path,
                          GError **error);

/* The path by which the domain must name the machine's directory. */
const char *emulator_directory(const Emulator *emulator);

/* Call it once libvirt's start has returned. It frees EMULATOR, and fails only if it was asked for
 * a QEMU and could not start one. *LOG_FD reads what that QEMU says, or is -1. */
bool emulator_finish(Emulator *emulator, int *log_fd, GError **error);
