#include "daemon/build/stack.h"

#include "common/files.h"

Stack *stack_new(void)
{
    return g_memdup2(&(Stack){.layers = g_ptr_array_new_with_free_func(g_free)}, sizeof(Stack));
}

Stack *stack_copy(const Stack *stack)
{
    Stack *copy = stack_new();

    for (guint i = 0; i < stack->layers->len; i++)
        g_ptr_array_add(copy->layers, g_strdup(stack->layers->pdata[i]));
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

    stack_describe(stack, request);
    message_set_string(request, "layer", layer);
    return workshop_do(workshop, request, error);
}

/* Adds the layer that NOTE names, which the build's directory has, to STACK and the cache. */
static bool keep(Stack *stack, const Build *build, const char *key, json_object *note,
                 GError **error)
{
    const char *layer = message_string(note, "layer", NULL);

    g_ptr_array_add(stack->layers, g_strdup(layer));
    return cache_keep(build->owner->cache, build->tenant, build->directory, layer, error) &&
           cache_note(build->owner->cache, build->tenant, key, note, error);
}

json_object *stack_keep(Stack *stack, Workshop *workshop, json_object *request, const char *key,
                        json_object *configuration, GError **error)
{
    const char *layer = message_string(request, "layer", NULL);
    auto_json json_object *note = event_details("layer", layer, NULL);

    if (configuration)
        json_object_object_add(note, "config", json_object_get(configuration));
    if (!workshop_seal(workshop, layer, error) ||
        !keep(stack, workshop_build(workshop), key, note, error))
        return NULL;
    return g_steal_pointer(&note);
}

/* Even an image without files has a layer. */
static bool add_empty_layer(Stack *stack, Workshop *workshop, GError **error)
{
    g_autofree char *key = cache_key("empty", NULL);
    auto_json json_object *note = stack_recall(stack, workshop_build(workshop), key);
    auto_json json_object *request = workshop_request("directory");
    auto_json json_object *answer = NULL;

    message_set_string(request, "directory", "/");
    message_set_string(request, "user", "root");
    return note || ((answer = stack_work(stack, workshop, request, error)) &&
                    (note = stack_keep(stack, workshop, request, key, NULL, error)));
}

static bool concatenate(const Stack *stack, Build *build, const char *name, GError **error)
{
    g_autoptr(Intake) intake = build_intake(build, name, error);
    g_autofree char *finished = NULL;

    for (guint i = 0; intake && i < stack->layers->len; i++)
        if (!build_check(build, error) || !intake_copy(intake, stack->layers->pdata[i], error))
            return false;
    return intake && (finished = intake_finish(intake, error));
}

static bool join(const Stack *stack, Stack *joined, Build *build, GError **error)
{
    g_autofree char *key = cache_key("join", stack_identity(stack), NULL);
    auto_json json_object *note = stack_recall(joined, build, key);

    if (note)
        return true;

    g_autofree char *name = id_new();
    note = event_details("layer", name, NULL);
    return (concatenate(stack, build, name, error) && keep(joined, build, key, note, error)) ||
           fail_within(error, "cannot make the template's image");
}

char *stack_join(Stack *stack, Workshop *workshop, GError **error)
{
    Build *build = workshop_build(workshop);
    g_autoptr(Stack) joined = stack_new();
    guint count = stack->layers->len;

    if ((count == 0 && !add_empty_layer(stack, workshop, error)) ||
        (count > 1 && !join(stack, joined, build, error)))
        return NULL;
    return files_path(build->directory, "%s", stack_identity(count > 1 ? joined : stack));
}
