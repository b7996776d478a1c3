/* File operations for the state directory: hard links, sparse copies and durable writes. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

#include <sys/types.h>

/* DIRECTORY/NAME, where NAME is a format. The caller frees it. */
char *files_path(const char *directory, const char *name, ...) G_GNUC_PRINTF(2, 3);

/* A path that leads to the open file FD itself. The caller frees it. */
char *files_path_of_fd(int fd);

/* Each returns a descriptor, or -1. A new file is world-readable, because the mode of its directory
 * controls access. */
int files_open(const char *path, int flags, GError **error);
int files_create(const char *path, GError **error);

bool files_make_directory(const char *path, mode_t mode, GError **error);
bool files_write_at(int fd, const void *data, size_t length, off_t offset, GError **error);
bool files_write(const char *path, const void *data, size_t length, GError **error);
bool files_write_json(const char *path, json_object *content, GError **error);
json_object *files_read_json(const char *path, GError **error);

/* Replaces a file in one durable step. */
bool files_replace_json(const char *path, json_object *content, GError **error);

/* Writes a value to a kernel file in /proc or /sys. */
bool files_set(const char *path, const char *value, GError **error);

bool files_link(const char *from, const char *to, GError **error);

/* Copies share blocks if the file system has reflinks. Copying a whole file preserves its holes. */
bool files_copy(const char *from, const char *to, GError **error);
bool files_copy_range(int from, int to, off_t start, off_t end, GError **error);

/* Finds the first data extent in FD between *START and LIMIT, or returns false. */
bool files_next_data(int fd, off_t *start, off_t *end, off_t limit);

/* Returns the sorted names in a directory. The list is empty if the directory cannot be read. */
GStrv files_list(const char *directory);

/* Syncs the files in the directory FROM, renames it to TO, and syncs the rename. */
bool files_publish(const char *from, const char *to, GError **error);
bool files_sync(const char *path, GError **error);

/* Removes a file or a tree, if it is there. */
void files_remove(const char *path);

/* Removes all that a directory holds. */
void files_empty(const char *directory);
