/*
 * File trees as tar archives, for the agent and for `hutch cp`. Modes, times, symlinks, hard links
 * and any bytes in a name are kept.
 *
 * Both functions return 0 or a negative errno, and then describe the failure in the TreeError.
 */
#pragma once

#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

typedef struct {
    char message[512];
} TreeError;

/* Takes all LENGTH bytes. Returns 0 or a negative errno. */
typedef int (*TreeSink)(const void *data, size_t length, void *context);

/* Points DATA at the next bytes, valid until the next call. Returns their count, 0 at the end, or a
 * negative errno. */
typedef ssize_t (*TreeSource)(const void **data, void *context);

/* Archives the file or directory PATH under the name NAME, which may be "." for a directory. PATH
 * itself is followed if it is a symlink, but no symlink beneath it is. Sockets and devices are left
 * out. A file's contents are what reading it returns, whatever size it reports. A file that grows
 * meanwhile may be cut at its earlier size, and one that shrinks is archived again in a second
 * entry. */
int tree_pack(const char *path, const char *name, TreeSink sink, void *context, TreeError *error);

typedef enum {
    TREE_TAKE,
    TREE_SKIP,
    TREE_ENTER, /* leaves it out, but asks about what lies beneath */
} TreeChoice;

/* Decides whether to archive the entry NAME. It may change the owner, times and link count in
 * STATUS. */
typedef TreeChoice (*TreeChooser)(const char *name, struct stat *status, void *context);

/* As tree_pack(), but archives only what CHOOSE accepts. */
int tree_pack_chosen(const char *path, const char *name, TreeChooser choose, TreeSink sink,
                     void *context, TreeError *error);

/*
 * Unpacks an archive beneath the directory DIRECTORY_FD. The archive is hostile: nothing outside
 * that directory is written, linked to or changed, whatever names and links it holds. Devices are
 * refused, set-id bits are dropped, and files belong to the caller. The directory keeps its own
 * mode. An archive that is damaged, truncated or refused gives -EINVAL. SOURCE is read to its end.
 *
 * If ONLY is not NULL, every entry must be ONLY or lie beneath it.
 */
int tree_unpack(int directory_fd, const char *only, TreeSource source, void *context,
                TreeError *error);
