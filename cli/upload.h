/*
 * The archives that a build reads, on their way to the daemon. Both functions return the digest by
 * which the daemon knows the archive, for the caller to free.
 */
#pragma once

#include "cli/client.h"
#include "cli/ignore.h"

typedef struct {
    Client *client;
    const char *doing; /* as in a Request */
    int cancel_fd;     /* likewise */
} Upload;

/* The same names, modes and contents always make the same archive, which is sent only if the daemon
 * lacks it. IGNORE may be NULL. */
char *upload_directory(const Upload *upload, const char *path, const Ignore *ignore,
                       GError **error);

/* PATH is an archive already. "-" is standard input. */
char *upload_file(const Upload *upload, const char *path, GError **error);
