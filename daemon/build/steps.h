/* The work of a build, up to the image and description that are to be published. */
#pragma once

#include "daemon/build/private.h"

typedef struct {
    char *image_path; /* in the build's directory */
    json_object *description;
} Product;

void product_clear(Product *product);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Product, product_clear)

/* The builder sandbox is gone when it returns. */
bool steps_run(Build *build, Product *product, GError **error);
