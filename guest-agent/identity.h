/*
 * What tells one guest from its siblings. The files are written as far as the disk allows, since a
 * guest that has filled it must still be able to resume.
 */
#pragma once

#include "guest-agent/boot.h"

#include <sys/stat.h>

/* Returns 0 or a negative errno. */
int identity_set_hostname(const Layers *layers, const char *hostname);
void identity_set_machine_id(const char *machine_id);

/* Replaces the image's resolv.conf, but none that a command has written. */
void identity_set_name_server(const Layers *layers, const char *address);

/* Whether the file at PATH holds nothing but the image's contents and what was set here. */
bool identity_owns(const char *path, const struct stat *status);
