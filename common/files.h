/* Files in the state directory: shared by hard link, copied sparsely, and made durable. */
#pragma once

#include "common/errors.h"
#include "common/message.h"

#include <sys/types.h>

/* DIRECTORY/NAME, where NAME is a format. The caller frees it. */
char *files_path(const char *directory, const char *name, ...) G_GNUC_PRINTF(2, 3);

/* Each returns a descriptor, or -1. A new file is readable by all: the
 * directory that holds it decides who can reach it. */
int files_open(const char *path, int flags, GError **error);
int files_create(const char *path, GError **error);

bool files_make_directory(const char *path, mode_t mode, GError **error);
bool files_write_at(int fd, const void *data, size_t length, off_t offset, GError **error);
bool files_write(const char *path, const void *data, size_t length, GError **error);
bool files_write_json(const char *path, json_object *content, GError **error);
json_object *files_read_json(const char *path, GError **error);

/* Replaces a file in one durable step. */
bool files_replace_json(const char *path, json_object *content, GError **error);

/* Writes a value to a file of the kernel's, in /proc or /sys. */
bool files_set(const char *path, const char *value, GError **error);

bool files_link(const char *from, const char *to, GError **error);

/* Copies share blocks where the file system has reflinks. That of a whole file keeps its holes. */
bool files_copy(const char *from, const char *to, GError **error);
bool files_copy_range(int from, int to, off_t start, off_t end, GError **error);

/* Finds the first stretch of data in FD between *START and LIMIT, or returns false. */
bool files_next_data(int fd, off_t *start, off_t *end, off_t limit);

/* The names in a directory, sorted; none if it cannot be read. */
GStrv files_list(const char *directory);

/* Renames the directory FROM to TO once all that it holds is on disk, and syncs the rename. */
bool files_publish(const char *from, const char *to, GError **error);
bool files_sync(const char *path, GError **error);

/* Removes a file or a tree, if it is there. */
void files_remove(const char *path);
