/* Copies bytes between descriptors and calls, in constant memory. NAME is for error messages. */
#pragma once

#include "cli/client.h"

/* As read(), and writing all of DATA. Both wait, also on a descriptor that another program has
 * made non-blocking. They leave the cause of a failure in errno. */
ssize_t transfer_read(int fd, void *buffer, size_t size);
bool transfer_write(int fd, const void *data, size_t length);

/* Sends all that FD holds as the body of a streamed request, and returns the answer. */
json_object *transfer_upload(Call *call, int fd, const char *name, GError **error);

/* Writes the whole answer to FD. */
bool transfer_download(Call *call, int fd, const char *name, GError **error);

/* The same for a tar archive, as tree_pack() and tree_unpack() take their arguments. */
json_object *transfer_upload_tree(Call *call, const char *path, const char *name, GError **error);
bool transfer_download_tree(Call *call, const char *path, const char *only, GError **error);
