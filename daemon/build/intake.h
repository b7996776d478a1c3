/* A file that arrives from a client, a registry or a guest. It belongs to one thread. */
#pragma once

#include "common/bytes.h"
#include "daemon/build/build.h"

/* The directory of one build or upload. All that has arrived there counts against its tenant's
 * limit until the Depot is freed. Borrows DIRECTORY. */
typedef struct Depot Depot;

Depot *depot_new(Builds *builds, const char *tenant, const char *directory);
void depot_free(Depot *depot);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Depot, depot_free)

typedef struct Intake Intake;

/* Without a NAME, the file's SHA-256 names it. */
Intake *intake_begin(Depot *depot, const char *name, GError **error);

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
