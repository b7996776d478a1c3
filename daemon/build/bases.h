/* What a stage starts from, or COPY --from reads: a template, or a container image. */
#pragma once

#include "daemon/build/stack.h"

typedef struct {
    Stack *stack;
    json_object *configuration; /* or NULL */
    Template *template;         /* or NULL */
    bool cached;
} Base;

void base_clear(Base *base);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Base, base_clear)

/* NAME is a template's, or else a registry's image. With PULL, the registry is asked even if the
 * cache knows the name. The build's credentials are used only WITH_CREDENTIALS. */
bool base_find(Base *base, Workshop *workshop, const char *name, bool pull, bool with_credentials,
               GError **error);

/* The image that the build is to import. */
bool base_import(Base *base, Workshop *workshop, GError **error);
