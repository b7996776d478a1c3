#include "daemon/build/stack.h"

#include "daemon/store/files.h"

enum {
    MAX_LAYERS = 400 /* overlayfs takes 500 */
};

Stack *stack_new(void)
{
    return g_memdup2(&(Stack){.layers = g_ptr_array_new_with_free_func(g_free)}, sizeof(Stack));
}

Stack *stack_copy(const Stack *stack)
{
    Stack *copy = stack_new();

    for (guint i = 0; i < stack->layers->len; i++)
        g_ptr_array_add(copy->layers, g_strdup(stack->layers->pdata[i]));
    copy->has_image = stack->has_image;
    return copy;
}

void stack_free(Stack *stack)
{
    g_ptr_array_unref(stack->layers);
    g_free(stack);
}

const char *stack_identity(const Stack *stack)
{
    return stack->layers->len ? stack->layers->pdata[stack->layers->len - 1] : "scratch";
}

void stack_describe(const Stack *stack, json_object *request)
{
    json_object *layers = message_add_array(request, "layers");

    for (guint i = 0; i < stack->layers->len; i++)
        json_object_array_add(layers, json_object_new_string(stack->layers->pdata[i]));
}

json_object *stack_recall(Stack *stack, Build *build, const char *key)
{
    Cache *cache = build->owner->cache;
    auto_json json_object *note = stack->afresh ? NULL : cache_recall(cache, build->tenant, key);
    const char *layer = message_string(note, "layer", NULL);

    if (!layer || !cache_take(cache, build->tenant, layer, build->directory))
        return NULL;
    g_ptr_array_add(stack->layers, g_strdup(layer));
    return g_steal_pointer(&note);
}

json_object *stack_work(const Stack *stack, Workshop *workshop, json_object *request,
                        GError **error)
{
    g_autofree char *layer = id_new();

    if (stack->layers->len >= MAX_LAYERS) {
        fail(error, ERROR_TOO_LARGE, "a stage may have %d steps that change files", MAX_LAYERS);
        return NULL;
    }
    stack_describe(stack, request);
    message_set_string(request, "layer", layer);
    return workshop_do(workshop, request, error);
}

/* Seals as SEAL says, and adds the result to STACK and the cache. */
static bool keep(Stack *stack, Workshop *workshop, json_object *seal, const char *key,
                 json_object *note, GError **error)
{
    const Build *build = workshop_build(workshop);
    const char *layer = message_string(note, "layer", NULL);

    g_ptr_array_add(stack->layers, g_strdup(layer));
    return workshop_seal(workshop, seal, layer, error) &&
           cache_keep(build->owner->cache, build->tenant, build->directory, layer, error) &&
           cache_note(build->owner->cache, build->tenant, key, note, error);
}

json_object *stack_keep(Stack *stack, Workshop *workshop, json_object *request, const char *key,
                        json_object *configuration, GError **error)
{
    const char *layer = message_string(request, "layer", NULL);
    auto_json json_object *seal = workshop_request("seal");
    auto_json json_object *note = event_details("layer", layer, NULL);

    message_set_string(seal, "only", layer);
    if (configuration)
        json_object_object_add(note, "config", json_object_get(configuration));
    return keep(stack, workshop, seal, key, note, error) ? g_steal_pointer(&note) : NULL;
}

static bool flatten(const Stack *stack, Stack *flat, Workshop *workshop, GError **error)
{
    Build *build = workshop_build(workshop);
    g_autofree char *key = cache_key("flatten", stack_identity(stack), NULL);
    auto_json json_object *recalled = stack_recall(flat, build, key);

    if (recalled)
        return true;

    g_autofree char *layer = id_new();
    auto_json json_object *note = event_details("layer", layer, NULL);
    auto_json json_object *seal = workshop_request("seal");
    build_log_note(build->log, "making the template's image");
    stack_describe(stack, seal);
    return keep(flat, workshop, seal, key, note, error) ||
           fail_within(error, "cannot make the template's image");
}

char *stack_flatten(const Stack *stack, Workshop *workshop, GError **error)
{
    g_autoptr(Stack) flat = stack_new();
    bool is_flat = stack->has_image && stack->layers->len == 1;

    if (!is_flat && !flatten(stack, flat, workshop, error))
        return NULL;
    return files_path(workshop_build(workshop)->directory, "%s",
                      stack_identity(is_flat ? stack : flat));
}
