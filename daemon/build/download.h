/*
 * Downloads for a build. egress_dial() makes every connection, including those after a redirect, so
 * the rules for the tenant's sandboxes apply. Downloads use none of the host's credentials, proxies
 * or files, except its certificate authorities. Transient failures are retried as common/retry.h
 * describes, so ERROR must not be NULL.
 */
#pragma once

#include "daemon/build/private.h"

typedef struct {
    const char *url;
    const Policy *rules;       /* apply to every hop, in addition to the tenant's cap */
    const char *accept;        /* or NULL */
    const char *authorization; /* that header's value, or NULL; sent only to the first origin */
    const char *label;         /* for progress in the log, or NULL */

    /* If not NULL, receives the WWW-Authenticate header of a 401 reply. */
    char **challenge;
} Download;

/* Returns the digest of the content, which names its file in the build's directory. */
char *download_file(Build *build, const Download *download, GError **error);

/* Downloads at most OCI_MAX_DOCUMENT bytes into memory. */
GBytes *download_document(Build *build, const Download *download, GError **error);
