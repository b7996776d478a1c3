/*
 * The changes to a workspace that the host and a guest exchange. proto/README.md has the format. A
 * run of deltas ends in a DELTA_END.
 *
 * Functions that return int give 0 or a negative errno: the sink's or the source's own, or -EBADMSG
 * for a run that is malformed or cut short.
 */
#pragma once

#include "proto/tree.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    DELTA_MAX_PATH = 3800, /* leaves room for the workspace's mount point */
    DELTA_MAX_DEPTH = 200,
    DELTA_MAX_TARGET = 4095,
    DELTA_NO_OWNER = -1,
};

typedef enum {
    DELTA_END,
    DELTA_FILE,
    DELTA_SYMLINK,
    DELTA_FOLDER,
    DELTA_GONE,
    DELTA_KEPT,     /* from the host: what the guest sent is now in the workspace */
    DELTA_TOO_DEEP, /* from a guest: that folder holds a path past the limits above */
    DELTA_WHOLE,    /* from the host, first: delete whatever the run does not name */
    DELTA_BUSY,     /* from a guest: it is still scanning */

    DELTA_HELD,       /* from a guest: the path is unchanged, and still lacks the host's change */
    DELTA_UNANSWERED, /* from a guest: the token is the id of an exchange whose answer was lost */

    /* From the host, only to a guest that has sent DELTA_UNANSWERED. The deltas up to
     * DELTA_UNIT_END are applied together or not at all, and only while nothing at or beneath their
     * paths is in use. */
    DELTA_UNIT,
    DELTA_UNIT_END,
} DeltaKind;

typedef struct {
    DeltaKind kind;
    uint32_t mode; /* permission bits */
    int32_t uid, gid;
    uint64_t token;
    int64_t modified_ns;
    int64_t size;     /* of the contents that follow: a file's bytes or a symlink's target */
    const char *path; /* NULL for the kinds that have no path */
} Delta;

/* Whether PATH is relative and within the limits, and has no empty part, "." or "..". */
bool delta_path_is_valid(const char *path);

/* Start from `{.sink = ..., .context = ...}`. */
typedef struct {
    TreeSink sink;
    void *context;
    size_t used;
    char buffer[32 * 1024];
} DeltaWriter;

/* Exactly `size` bytes of contents must follow. DELTA_END and DELTA_BUSY reach the sink at once. */
int delta_write(DeltaWriter *writer, const Delta *delta);
int delta_write_contents(DeltaWriter *writer, const void *data, size_t length);

/* Start from `{.source = ..., .context = ...}`. */
typedef struct {
    TreeSource source;
    void *context;
    const char *data;
    size_t length;
    int64_t unread; /* of the last delta's contents */
    bool is_target; /* the contents are a symlink's target, so a zero byte is invalid */
    char path[DELTA_MAX_PATH + 1];
} DeltaReader;

/* Skips any unread contents of the previous delta. The input is untrusted, and the result is
 * validated. Its path is valid until the next call. */
int delta_read(DeltaReader *reader, Delta *delta);

/* As a TreeSource, for the last delta's contents. */
ssize_t delta_read_contents(DeltaReader *reader, const void **data);
