/* The base of a stage, or the source of COPY --from: a template or a container image. */
#pragma once

#include "daemon/build/layer-stack.h"

typedef struct {
    LayerStack *stack;
    json_object *configuration; /* or NULL */
    Template *template;         /* or NULL */
    bool cached;
} Base;

void base_clear(Base *base);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Base, base_clear)

/* Looks NAME up as a template, and then as an image in a registry. With PULL, the registry is
 * queried even if the name is cached. The build's credentials are sent only if WITH_CREDENTIALS is
 * set. */
bool base_find(Base *base, BuilderSandbox *builder, const char *name, bool pull,
               bool with_credentials, GError **error);

/* Loads the image that an import build names. */
bool base_import(Base *base, BuilderSandbox *builder, GError **error);
