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

/* Gives the file at PATH, or where that leads, new contents, and makes its missing directories.
 * Unlike the functions above, it returns 0 or a negative errno. UPPER is as in Layers, or -1. */
int managed_file_replace(int upper, const char *path, const char *data, size_t length);

/* Makes a symbolic link, unless there is something at PATH. Returns 0 or a negative errno. */
int managed_file_link(const char *path, const char *target);

/* Whether the file at PATH, or where that leads, has been written to the layer UPPER. */
bool managed_file_is_in(int upper, const char *path);

/* Whether the file at PATH holds nothing but the image's contents and what the agent wrote. */
bool managed_file_is_untouched(const char *path, const struct stat *status);

/* Whether DIRECTORY leads to such a file, and so may have been made for it. */
bool managed_file_is_beneath(const char *directory);
