/*
 * A program's files as a tenant sent them, in memory. Their names never become paths on the host.
 * It belongs to one thread.
 */
#pragma once

#include "common/programs.h"

typedef struct Sources Sources;

Sources *sources_new(void);
void sources_free(Sources *sources);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)

/* NAME is relative, and stays within the program. This takes a reference to CONTENT. */
bool sources_add(Sources *sources, const char *name, GBytes *content, GError **error);

/* Adds the files of the tar archive that FD holds, which may be compressed with gzip. */
bool sources_add_archive(Sources *sources, int fd, GError **error);

/* Names the main file, once that has been added. NULL stands for the only file. */
bool sources_set_entry(Sources *sources, const char *name, GError **error);

const char *sources_entry(const Sources *sources);
size_t sources_count(const Sources *sources);

/* Borrowed, or NULL. */
GBytes *sources_find(const Sources *sources, const char *name);

/* Writes them all to FD as a zip archive. */
bool sources_write_zip(const Sources *sources, int fd, GError **error);
