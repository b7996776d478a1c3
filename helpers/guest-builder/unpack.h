/* Tar archives, plain or compressed, read by libarchive and written beneath the process's root. */
#pragma once

#include "helpers/guest-builder/job.h"

#include <archive.h>
#include <archive_entry.h>

enum {
    BLOCK_BYTES = 128 * 1024
};

static inline void archive_free_at(struct archive **archive)
{
    archive_free(*archive);
}

#define auto_archive __attribute__((cleanup(archive_free_at)))

/* Reads from FD, which stays the caller's. A failure shows at the first unpack_next(). */
struct archive *unpack_open(int fd);

/* Returns 1 with the next entry, which has a name and is counted against the limits. Returns 0 at
 * the end, or a negative errno. */
int unpack_next(Job *job, struct archive *reader, struct archive_entry **entry);

int unpack_fail(Job *job, struct archive *reader);

/* Puts the entry's name, and that of the file that it is a hard link to, beneath DIRECTORY. */
int unpack_rebase(Job *job, struct archive_entry *entry, const char *directory);

/* May change the entry. Returns 1 to have it written, 0 to leave it out, or a failure. */
typedef int (*Admit)(Job *job, struct archive_entry *entry, void *context);

/* Keeps owners, modes, times, extended attributes and hard links. */
int unpack(Job *job, int fd, Admit admit, void *context);
