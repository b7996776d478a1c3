/*
 * Uploads the archives of builds and programs. Each function returns the archive's digest on the
 * daemon, which the caller frees.
 */
#pragma once

#include "cli/client.h"
#include "cli/ignore.h"

typedef struct {
    Client *client;
    const char *activity; /* as in a Request */
    int cancel_fd;        /* likewise */
    const char *tenant;   /* whom the operator acts for, or NULL */
} Upload;

/* The same names, modes and contents always make the same archive, which is sent only if the daemon
 * lacks it. IGNORE may be NULL. */
char *upload_directory(const Upload *upload, const char *path, const Ignore *ignore,
                       GError **error);

/* PATH is an archive already. "-" is standard input. */
char *upload_file(const Upload *upload, const char *path, GError **error);

/* ARCHIVE is sent only if the daemon lacks it. */
char *upload_bytes(const Upload *upload, GBytes *archive, GError **error);
