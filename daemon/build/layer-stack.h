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
    BuilderSandbox *builder;
    Build *build;
    GPtrArray *layers;          /* ids, bottom first; each is a file in the build's directory */
    Template *template;         /* whose image is the bottom layer, or NULL */
    json_object *configuration; /* of the image that the top layer is, or NULL */
    bool skips_cache;           /* further layers are not looked up in the cache */
    bool was_cached;            /* the last lookup found its layer */
} LayerStack;

LayerStack *layer_stack_new(BuilderSandbox *builder);

/* Copies only the layers and the template. */
LayerStack *layer_stack_copy(const LayerStack *stack);
void layer_stack_free(LayerStack *stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LayerStack, layer_stack_free)

/* Returns the top layer's id, which stands for all of the stack's files in a cache key. */
const char *layer_stack_top_id(const LayerStack *stack);

/* Adds the layer that is cached under KEY. Returns false if there is none. */
bool layer_stack_add_cached(LayerStack *stack, const char *key);

/* Performs a request that makes a new layer, adds that layer, and caches it under KEY. */
bool layer_stack_build(LayerStack *stack, json_object *request, const char *key, GError **error);

/* Makes KEY name the top layer and its configuration in the cache. */
bool layer_stack_cache_as(const LayerStack *stack, const char *key, GError **error);

/* Concatenates the layers into a template image, as guest-agent/image.h describes, and returns its
 * path. The caller frees it. */
char *layer_stack_make_image(LayerStack *stack, GError **error);
