/*
 * A stage's files, as a stack of layers. A layer is an erofs image of what one step changed, with
 * overlayfs whiteouts for what it removed. A template's image can be used unchanged as the bottom
 * layer.
 *
 * A layer's id is random, and a step's cache key includes the id of the layer beneath it. So when a
 * step runs again, possibly with a different result, all later steps run again too.
 */
#pragma once

#include "daemon/build/builder-sandbox.h"

typedef struct {
    GPtrArray *layers; /* ids, bottom first; each is a file in the build's directory */
    bool skips_cache;  /* further layers are not looked up in the cache */
} LayerStack;

LayerStack *layer_stack_new(void);
LayerStack *layer_stack_copy(const LayerStack *stack);
void layer_stack_free(LayerStack *stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LayerStack, layer_stack_free)

/* Returns the top layer's id, which stands for all of the stack's files in a cache key. */
const char *layer_stack_top_id(const LayerStack *stack);

/* Adds the member `layers` to a request. */
void layer_stack_describe(const LayerStack *stack, json_object *request);

/* Adds the layer that is cached under KEY, if any, and returns its metadata. */
json_object *layer_stack_add_cached(LayerStack *stack, Build *build, const char *key);

/* Performs a request that makes a new layer on the stack, and returns the answer. */
json_object *layer_stack_run(const LayerStack *stack, BuilderSandbox *builder, json_object *request,
                             GError **error);

/* Adds the layer that REQUEST has made, and caches it under KEY. Returns its metadata, which
 * includes CONFIGURATION unless that is NULL. */
json_object *layer_stack_add_built(LayerStack *stack, BuilderSandbox *builder, json_object *request,
                                   const char *key, json_object *configuration, GError **error);

/* Concatenates the layers into a template image, as guest-agent/image.h describes, and returns its
 * path. The caller frees it. */
char *layer_stack_make_image(LayerStack *stack, BuilderSandbox *builder, GError **error);
