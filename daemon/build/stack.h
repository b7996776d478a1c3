/*
 * The files of a stage, as a stack of layers. A layer is an erofs image of what one step changed,
 * with overlayfs's marks for what it removed. A template's image serves as a bottom layer as it is.
 *
 * A layer's id is random, and a step's key in the cache covers the id of the layer beneath it. So
 * when a step is done again, with perhaps another result, so are all that follow.
 */
#pragma once

#include "daemon/build/workshop.h"

typedef struct {
    GPtrArray *layers; /* their ids, from the bottom. The build's directory has each */
    bool afresh;       /* the cache is not asked for further layers */
} Stack;

Stack *stack_new(void);
Stack *stack_copy(const Stack *stack);
void stack_free(Stack *stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_free)

/* Stands for all of its files in a key. */
const char *stack_identity(const Stack *stack);

/* Adds the member `layers` to a request. */
void stack_describe(const Stack *stack, json_object *request);

/* Adds the layer that the cache has under KEY, if any, and returns the note that was kept with it.
 */
json_object *stack_recall(Stack *stack, Build *build, const char *key);

/* Performs a request that makes a new layer on the stack, and returns the answer. */
json_object *stack_work(const Stack *stack, Workshop *workshop, json_object *request,
                        GError **error);

/* Adds the layer that REQUEST has made, and caches it under KEY. Returns its note, which also
 * holds CONFIGURATION, unless that is NULL. */
json_object *stack_keep(Stack *stack, Workshop *workshop, json_object *request, const char *key,
                        json_object *configuration, GError **error);

/* Returns the path of a template's image: the layers end to end, as guest-agent/image.h describes.
 * The caller frees it. */
char *stack_join(Stack *stack, Workshop *workshop, GError **error);
