/*
 * The files that the agent manages in the guest's root, such as /etc/hosts. Writes are best effort,
 * because a guest whose disk is full must still be able to resume.
 */
#pragma once

#include "guest-agent/boot.h"

#include <stdio.h>
#include <sys/stat.h>

#define HOSTNAME_FILE "/etc/hostname"
#define MACHINE_ID_FILE "/etc/machine-id"
#define HOSTS_FILE "/etc/hosts"
#define RESOLVER_FILE "/etc/resolv.conf"
#define PROFILE_FILE "/etc/profile"

__attribute__((format(printf, 2, 3))) void managed_file_write(const char *path, const char *format,
                                                              ...);

/* Prints the text that is to replace OLD. */
typedef void ManagedFileEditor(FILE *edited, const char *old, const char *argument);

/* Edits a file that commands may also have written. */
void managed_file_edit(const Layers *layers, const char *path, ManagedFileEditor *editor,
                       const char *argument);

/* Whether the file at PATH holds nothing but the image's contents and what the agent wrote. */
bool managed_file_is_untouched(const char *path, const struct stat *status);
