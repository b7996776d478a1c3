/* Pulls an image from a registry. The daemon parses the manifests, and no other part of the
 * image. */
#pragma once

#include "daemon/build/private.h"

typedef struct Pull Pull;

/* Finds the manifest of the image NAME for this platform. */
Pull *pull_begin(Build *build, const char *name, bool with_credentials, GError **error);
void pull_free(Pull *pull);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pull, pull_free)

/* Returns the manifest's digest, as "sha256:HEX". */
const char *pull_digest(const Pull *pull);

/* Gets the manifest, the configuration and the layers into the build's directory, and returns their
 * names there. */
GStrv pull_blobs(Pull *pull, GError **error);
