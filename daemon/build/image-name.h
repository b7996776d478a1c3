/* Parses an image reference: [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST]. */
#pragma once

#include "common/errors.h"

typedef struct {
    char *registry;   /* HOST or HOST:PORT */
    char *repository; /* these two are safe in a URL's path */
    char *version;    /* a digest if there is one, else a tag */
} ImageName;

/* A name without a registry refers to Docker Hub. NAME must start zeroed, and must be cleared even
 * after a failure. */
bool image_name_parse(ImageName *name, const char *text, GError **error);
void image_name_clear(ImageName *name);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ImageName, image_name_clear)

/* Whether the registry is on loopback. As in Docker, such a registry is used without TLS. */
bool image_name_is_local(const ImageName *name);
