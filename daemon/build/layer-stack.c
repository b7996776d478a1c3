#include "daemon/build/layer-stack.h"

#include "common/files.h"

#include <signal.h>

LayerStack *layer_stack_new(BuilderSandbox *builder)
{
    LayerStack stack = {builder, builder_get_build(builder),
                        .layers = g_ptr_array_new_null_terminated(1, g_free, TRUE)};

    return g_memdup2(&stack, sizeof stack);
}

LayerStack *layer_stack_copy(const LayerStack *stack)
{
    LayerStack *copy = layer_stack_new(stack->builder);

    for (guint i = 0; i < stack->layers->len; i++)
        g_ptr_array_add(copy->layers, g_strdup(stack->layers->pdata[i]));
    copy->template = stack->template ? template_ref(stack->template) : NULL;
    return copy;
}

void layer_stack_free(LayerStack *stack)
{
    g_ptr_array_unref(stack->layers);
    g_clear_pointer(&stack->template, template_unref);
    json_object_put(stack->configuration);
    g_free(stack);
}

const char *layer_stack_top_id(const LayerStack *stack)
{
    return stack->layers->len ? stack->layers->pdata[stack->layers->len - 1] : "scratch";
}

/* METADATA, which may be NULL, has the configuration of a layer that is an image. */
static void push(LayerStack *stack, const char *layer, json_object *metadata)
{
    g_ptr_array_add(stack->layers, g_strdup(layer));
    json_object_put(stack->configuration);
    stack->configuration = json_object_get(message_member(metadata, "config", json_type_object));
}

bool layer_stack_add_cached(LayerStack *stack, const char *key)
{
    const Build *build = stack->build;
    Cache *cache = build->owner->cache;
    auto_json json_object *metadata =
        stack->skips_cache ? NULL : cache_get_metadata(cache, build->tenant, key);
    const char *layer = message_string(metadata, "layer", NULL);

    stack->was_cached = layer && cache_link_file(cache, build->tenant, layer, build->directory);
    if (stack->was_cached)
        push(stack, layer, metadata);
    return stack->was_cached;
}

bool layer_stack_cache_as(const LayerStack *stack, const char *key, GError **error)
{
    const Build *build = stack->build;
    auto_json json_object *metadata = event_details("layer", layer_stack_top_id(stack), NULL);

    if (stack->configuration)
        json_object_object_add(metadata, "config", json_object_get(stack->configuration));
    return cache_put_metadata(build->owner->cache, build->tenant, key, metadata, error);
}

/* LAYER must be in the build's directory. */
static bool push_and_cache(LayerStack *stack, const char *layer, json_object *metadata,
                           const char *key, GError **error)
{
    const Build *build = stack->build;

    push(stack, layer, metadata);
    return cache_put_file(build->owner->cache, build->tenant, build->directory, layer, error) &&
           layer_stack_cache_as(stack, key, error);
}

static bool check_exit(json_object *answer, GError **error)
{
    int code = message_int(answer, "code", 0), signal = message_int(answer, "signal", 0);

    if (signal == SIGKILL || code == 128 + SIGKILL)
        return fail(error, ERROR_INVALID,
                    "the command was killed, perhaps because it ran out of memory: see the setting "
                    "build-memory");
    if (signal)
        return fail(error, ERROR_INVALID, "the command ended with signal %d", signal);
    return code == 0 || fail(error, ERROR_INVALID, "the command ended with exit status %d", code);
}

bool layer_stack_build(LayerStack *stack, json_object *request, const char *key, GError **error)
{
    g_autofree char *layer = id_new();
    bool imports = g_str_equal(message_string(request, "op", ""), "import");

    words_set_list(request, "layers", (char **)stack->layers->pdata);
    message_set_string(request, "layer", layer);

    auto_json json_object *answer = builder_run(stack->builder, request, error);
    return answer && check_exit(answer, error) &&
           builder_fetch_layer(stack->builder, layer, error) &&
           push_and_cache(stack, layer, imports ? answer : NULL, key, error);
}

/* Even an image without files has a layer. */
static bool add_empty_layer(LayerStack *stack, GError **error)
{
    g_autofree char *key = cache_key("empty", NULL);
    auto_json json_object *request =
        event_details("op", "directory", "directory", "/", "user", "root", NULL);

    return layer_stack_add_cached(stack, key) || layer_stack_build(stack, request, key, error);
}

static bool concatenate(const LayerStack *stack, const char *name, GError **error)
{
    Build *build = stack->build;
    g_autoptr(StagedFile) staged = staged_file_begin(build->staging, name, error);
    g_autofree char *finished = NULL;

    for (guint i = 0; staged && i < stack->layers->len; i++)
        if (!build_check(build, error) || !staged_file_copy(staged, stack->layers->pdata[i], error))
            return false;
    return staged && (finished = staged_file_finish(staged, error));
}

static bool make_image(const LayerStack *stack, LayerStack *image, GError **error)
{
    g_autofree char *key = cache_key("join", layer_stack_top_id(stack), NULL);
    g_autofree char *name = id_new();

    return layer_stack_add_cached(image, key) ||
           (concatenate(stack, name, error) && push_and_cache(image, name, NULL, key, error)) ||
           fail_within(error, "cannot make the template's image");
}

char *layer_stack_make_image(LayerStack *stack, GError **error)
{
    g_autoptr(LayerStack) image = layer_stack_new(stack->builder);
    guint count = stack->layers->len;

    if ((count == 0 && !add_empty_layer(stack, error)) ||
        (count > 1 && !make_image(stack, image, error)))
        return NULL;
    return files_path(stack->build->directory, "%s", layer_stack_top_id(count > 1 ? image : stack));
}
