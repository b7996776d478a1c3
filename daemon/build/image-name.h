/* How a registry's image is named: [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST]. */
#pragma once

#include "common/errors.h"

typedef struct {
    char *registry;   /* HOST or HOST:PORT */
    char *repository; /* these two are safe in a URL's path */
    char *version;    /* a digest if there is one, else a tag */
} ImageName;

/* What names no registry is Docker Hub's. NAME starts zeroed, and must be cleared in any case. */
bool image_name_parse(ImageName *name, const char *text, GError **error);
void image_name_clear(ImageName *name);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ImageName, image_name_clear)

/* As with Docker, such a registry is spoken to without TLS. */
bool image_name_is_local(const ImageName *name);
