/* A file that arrives from a client, a registry or a guest. It belongs to one thread. */
#pragma once

#include "common/bytes.h"
#include "daemon/vm/hypervisor.h"

typedef struct Intake Intake;

/* The file is made in DIRECTORY, and may grow to LIMIT. Without a NAME, its SHA-256 names it. */
Intake *intake_begin(const Hypervisor *hypervisor, const char *directory, const char *name,
                     int64_t limit, GError **error);

/* Removes the file, unless it was finished. */
void intake_free(Intake *intake);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intake, intake_free)

/* A ByteSink whose context is an Intake. */
bool intake_write(const void *data, size_t length, void *context, GError **error);

/* Adds all of the file NAME in the directory, to an intake that was given a name. The two share
 * their blocks where the file system has reflinks. */
bool intake_copy(Intake *intake, const char *name, GError **error);

int64_t intake_length(const Intake *intake);

/* Returns the file's name in the directory. The caller frees it. */
char *intake_finish(Intake *intake, GError **error);
