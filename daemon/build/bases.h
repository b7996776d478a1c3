/* The base of a stage, or the source of COPY --from: a template or a container image. */
#pragma once

#include "daemon/build/layer-stack.h"

/* Puts NAME on the empty STACK. It is looked up as a template, and then as an image in a registry.
 * With PULL, the registry is queried even if the name is cached. The build's credentials are sent
 * only if WITH_CREDENTIALS is set. */
bool base_find(LayerStack *stack, const char *name, bool pull, bool with_credentials,
               GError **error);

/* Puts the image that an import build names on the empty STACK. */
bool base_import(LayerStack *stack, GError **error);
