#include "daemon/build/bases.h"

#include "daemon/build/description.h"
#include "daemon/build/registry.h"
#include "daemon/service/template/reference.h"
#include "proto/oci.h"

/* NAME chooses among the archive's images, and may be NULL. */
static bool from_archive(LayerStack *stack, const char *archive, const char *name, GError **error)
{
    g_autofree char *key = cache_key("image archive", archive, name ?: "", NULL);
    auto_json json_object *request =
        event_details("op", "import", "tree", archive, "name", name, NULL);

    return layer_stack_add_cached(stack, key) || (builder_extract(stack->builder, archive, error) &&
                                                  layer_stack_build(stack, request, key, error));
}

static bool from_client(LayerStack *stack, const char *name, GError **error)
{
    g_autofree char *archive = build_await_image(stack->build, name, error);

    return archive && from_archive(stack, archive, NULL, error);
}

static bool send_blobs(BuilderSandbox *builder, char **blobs, const char *tree, GError **error)
{
    for (char **blob = blobs; *blob; blob++) {
        g_autofree char *to = g_strdup_printf(BUILDER_TREES "/%s/" OCI_BLOBS "%s", tree, *blob);

        if (!builder_send_file(builder, *blob, to, -1, error))
            return false;
    }
    return true;
}

static bool from_registry(LayerStack *stack, const char *name, bool with_credentials,
                          GError **error)
{
    g_autoptr(Pull) pull = pull_begin(stack->build, name, with_credentials, error);

    if (!pull)
        return false;

    g_autofree char *key = cache_key("image manifest", pull_digest(pull), NULL);
    if (layer_stack_add_cached(stack, key))
        return true;

    g_autofree char *tree = id_new();
    g_auto(GStrv) blobs = pull_blobs(pull, error);
    auto_json json_object *request = event_details("op", "import", "tree", tree, NULL);
    message_set_string(message_add_object(request, "manifest"), "digest", pull_digest(pull));
    return blobs && send_blobs(stack->builder, blobs, tree, error) &&
           layer_stack_build(stack, request, key, error);
}

static bool from_reference(LayerStack *stack, const char *name, bool pull, bool with_credentials,
                           GError **error)
{
    g_autofree char *key = cache_key("image name", name, NULL);

    if (!pull && layer_stack_add_cached(stack, key))
        return true;
    if (stack->build->client_pulls ? !from_client(stack, name, error)
                                   : !from_registry(stack, name, with_credentials, error))
        return fail_within(error, "cannot get the image %.200s", name);
    return layer_stack_cache_as(stack, key, error);
}

static bool check_configuration(const LayerStack *stack, GError **error)
{
    return template_check_size(stack->configuration, "the image's configuration", error);
}

static bool is_being_built(const Build *build, const char *name)
{
    g_auto(TemplateReference) built = {0};
    g_auto(TemplateReference) asked = {0};

    return template_reference_parse(&built, build->template, NULL) &&
           template_reference_parse(&asked, name, NULL) && g_str_equal(built.name, asked.name) &&
           g_str_equal(built.tag ?: DEFAULT_TAG, asked.tag ?: DEFAULT_TAG);
}

/* A template that is named after its base must not be built on its own previous version. */
static Template *find_template(const Build *build, const char *name)
{
    Templates *templates = build->owner->options.templates;
    g_autoptr(Template) template = NULL;

    if (!is_being_built(build, name))
        template = templates_find(templates, build_scope(build), name, NULL);
    else if (build_scope(build))
        template = templates_find_shared(templates, name);
    return template && !template->internal ? g_steal_pointer(&template) : NULL;
}

/* The name of a built-in template must not mean a registry's image on the hosts that lack it. */
static bool check_not_built_in(const Build *build, const char *name, GError **error)
{
    return is_being_built(build, name) ||
           templates_check_installed(build->owner->options.templates, name, error);
}

bool base_find(LayerStack *stack, const char *name, bool pull, bool with_credentials,
               GError **error)
{
    if (!(stack->template = find_template(stack->build, name)))
        return check_not_built_in(stack->build, name, error) &&
               from_reference(stack, name, pull, with_credentials, error) &&
               check_configuration(stack, error);
    if (!template_check_has_image(stack->template, error))
        return false;

    auto_json json_object *description = template_describe(stack->template);
    g_ptr_array_add(stack->layers, g_strdup(stack->template->image));
    stack->configuration = description_to_configuration(description);
    return build_hold_template(stack->build, stack->template, error);
}

bool base_import(LayerStack *stack, GError **error)
{
    const Build *build = stack->build;

    stack->skips_cache = build->no_cache;
    return (build->image_archive ? from_archive(stack, build->image_archive, build->image, error)
                                 : from_reference(stack, build->image, true, true, error)) &&
           check_configuration(stack, error);
}
