#include "daemon/build/layer-stack.h"

#include "common/files.h"

LayerStack *layer_stack_new(void)
{
    return g_memdup2(&(LayerStack){.layers = g_ptr_array_new_with_free_func(g_free)},
                     sizeof(LayerStack));
}

LayerStack *layer_stack_copy(const LayerStack *stack)
{
    LayerStack *copy = layer_stack_new();

    for (guint i = 0; i < stack->layers->len; i++)
        g_ptr_array_add(copy->layers, g_strdup(stack->layers->pdata[i]));
    return copy;
}

void layer_stack_free(LayerStack *stack)
{
    g_ptr_array_unref(stack->layers);
    g_free(stack);
}

const char *layer_stack_top_id(const LayerStack *stack)
{
    return stack->layers->len ? stack->layers->pdata[stack->layers->len - 1] : "scratch";
}

void layer_stack_describe(const LayerStack *stack, json_object *request)
{
    json_object *layers = message_add_array(request, "layers");

    for (guint i = 0; i < stack->layers->len; i++)
        json_object_array_add(layers, json_object_new_string(stack->layers->pdata[i]));
}

json_object *layer_stack_add_cached(LayerStack *stack, Build *build, const char *key)
{
    Cache *cache = build->owner->cache;
    auto_json json_object *metadata =
        stack->skips_cache ? NULL : cache_get_metadata(cache, build->tenant, key);
    const char *layer = message_string(metadata, "layer", NULL);

    if (!layer || !cache_link_file(cache, build->tenant, layer, build->directory))
        return NULL;
    g_ptr_array_add(stack->layers, g_strdup(layer));
    return g_steal_pointer(&metadata);
}

json_object *layer_stack_run(const LayerStack *stack, BuilderSandbox *builder, json_object *request,
                             GError **error)
{
    g_autofree char *layer = id_new();

    layer_stack_describe(stack, request);
    message_set_string(request, "layer", layer);
    return builder_run(builder, request, error);
}

/* Adds the layer that METADATA names to STACK and to the cache. The layer must be in the build's
 * directory. */
static bool add_and_cache(LayerStack *stack, const Build *build, const char *key,
                          json_object *metadata, GError **error)
{
    const char *layer = message_string(metadata, "layer", NULL);

    g_ptr_array_add(stack->layers, g_strdup(layer));
    return cache_put_file(build->owner->cache, build->tenant, build->directory, layer, error) &&
           cache_put_metadata(build->owner->cache, build->tenant, key, metadata, error);
}

json_object *layer_stack_add_built(LayerStack *stack, BuilderSandbox *builder, json_object *request,
                                   const char *key, json_object *configuration, GError **error)
{
    const char *layer = message_string(request, "layer", NULL);
    auto_json json_object *metadata = event_details("layer", layer, NULL);

    if (configuration)
        json_object_object_add(metadata, "config", json_object_get(configuration));
    if (!builder_fetch_layer(builder, layer, error) ||
        !add_and_cache(stack, builder_get_build(builder), key, metadata, error))
        return NULL;
    return g_steal_pointer(&metadata);
}

/* Even an image without files has a layer. */
static bool add_empty_layer(LayerStack *stack, BuilderSandbox *builder, GError **error)
{
    g_autofree char *key = cache_key("empty", NULL);
    auto_json json_object *metadata =
        layer_stack_add_cached(stack, builder_get_build(builder), key);
    auto_json json_object *request = builder_request_new("directory");
    auto_json json_object *answer = NULL;

    message_set_string(request, "directory", "/");
    message_set_string(request, "user", "root");
    return metadata ||
           ((answer = layer_stack_run(stack, builder, request, error)) &&
            (metadata = layer_stack_add_built(stack, builder, request, key, NULL, error)));
}

static bool concatenate(const LayerStack *stack, Build *build, const char *name, GError **error)
{
    g_autoptr(StagedFile) staged = build_stage_file(build, name, error);
    g_autofree char *finished = NULL;

    for (guint i = 0; staged && i < stack->layers->len; i++)
        if (!build_check(build, error) || !staged_file_copy(staged, stack->layers->pdata[i], error))
            return false;
    return staged && (finished = staged_file_finish(staged, error));
}

static bool make_image(const LayerStack *stack, LayerStack *image, Build *build, GError **error)
{
    g_autofree char *key = cache_key("join", layer_stack_top_id(stack), NULL);
    auto_json json_object *metadata = layer_stack_add_cached(image, build, key);

    if (metadata)
        return true;

    g_autofree char *name = id_new();
    metadata = event_details("layer", name, NULL);
    return (concatenate(stack, build, name, error) &&
            add_and_cache(image, build, key, metadata, error)) ||
           fail_within(error, "cannot make the template's image");
}

char *layer_stack_make_image(LayerStack *stack, BuilderSandbox *builder, GError **error)
{
    Build *build = builder_get_build(builder);
    g_autoptr(LayerStack) image = layer_stack_new();
    guint count = stack->layers->len;

    if ((count == 0 && !add_empty_layer(stack, builder, error)) ||
        (count > 1 && !make_image(stack, image, build, error)))
        return NULL;
    return files_path(build->directory, "%s", layer_stack_top_id(count > 1 ? image : stack));
}
