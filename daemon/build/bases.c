#include "daemon/build/bases.h"

#include "daemon/build/description.h"
#include "daemon/build/registry.h"
#include "daemon/service/template/reference.h"
#include "proto/oci.h"

/* The state of a search for a Base. Each step leaves `metadata` NULL if it finds nothing. */
typedef struct {
    BuilderSandbox *builder;
    Build *build;
    Base *base;
    json_object *metadata;
} Search;

static void search_clear(Search *search)
{
    json_object_put(search->metadata);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

void base_clear(Base *base)
{
    g_clear_pointer(&base->stack, layer_stack_free);
    json_object_put(base->configuration);
    g_clear_pointer(&base->template, template_unref);
}

static Search search_begin(Base *base, BuilderSandbox *builder)
{
    base->stack = layer_stack_new();
    return (Search){builder, builder_get_build(builder), base, NULL};
}

static bool search_end(Search *search, GError **error)
{
    search->base->stack->skips_cache = false;
    search->base->configuration =
        json_object_get(json_object_object_get(search->metadata, "config"));
    return template_check_size(search->base->configuration, "the image's configuration", error);
}

static bool find_cached(Search *search, const char *key)
{
    search->metadata = layer_stack_add_cached(search->base->stack, search->build, key);
    return search->base->cached = search->metadata != NULL;
}

static bool import(Search *search, json_object *request, const char *key, GError **error)
{
    LayerStack *stack = search->base->stack;
    auto_json json_object *answer = layer_stack_run(stack, search->builder, request, error);

    return answer && (search->metadata = layer_stack_add_built(
                          stack, search->builder, request, key,
                          message_member(answer, "config", json_type_object), error));
}

/* NAME chooses among the archive's images, and may be NULL. */
static bool from_archive(Search *search, const char *archive, const char *name, GError **error)
{
    g_autofree char *key = cache_key("image archive", archive, name ?: "", NULL);
    auto_json json_object *request = builder_request_new("import");

    message_set_string(request, "tree", archive);
    message_set_string(request, "name", name);
    return find_cached(search, key) || (builder_extract(search->builder, archive, error) &&
                                        import(search, request, key, error));
}

static bool from_client(Search *search, const char *name, GError **error)
{
    g_autofree char *archive = build_await_image(search->build, name, error);

    return archive && from_archive(search, archive, NULL, error);
}

static bool send_blobs(Search *search, char **blobs, const char *tree, GError **error)
{
    for (char **blob = blobs; *blob; blob++) {
        g_autofree char *to = g_strdup_printf(BUILDER_TREES "/%s/" OCI_BLOBS "%s", tree, *blob);

        if (!builder_send_file(search->builder, *blob, to, -1, error))
            return false;
    }
    return true;
}

static bool from_registry(Search *search, const char *name, bool with_credentials, GError **error)
{
    g_autoptr(Pull) pull = pull_begin(search->build, name, with_credentials, error);

    if (!pull)
        return false;

    g_autofree char *key = cache_key("image manifest", pull_digest(pull), NULL);
    if (find_cached(search, key))
        return true;

    g_autofree char *tree = id_new();
    g_auto(GStrv) blobs = pull_blobs(pull, error);
    auto_json json_object *request = builder_request_new("import");
    message_set_string(request, "tree", tree);
    message_set_string(message_add_object(request, "manifest"), "digest", pull_digest(pull));
    return blobs && send_blobs(search, blobs, tree, error) && import(search, request, key, error);
}

static bool from_reference(Search *search, const char *name, bool pull, bool with_credentials,
                           GError **error)
{
    const Build *build = search->build;
    g_autofree char *key = cache_key("image name", name, NULL);

    if (!pull && find_cached(search, key))
        return true;
    if (build->client_pulls ? !from_client(search, name, error)
                            : !from_registry(search, name, with_credentials, error))
        return fail_within(error, "cannot get the image %.200s", name);
    return cache_put_metadata(build->owner->cache, build->tenant, key, search->metadata, error);
}

static bool is_being_built(const Build *build, const char *name)
{
    g_auto(TemplateReference) built = {0};
    g_auto(TemplateReference) asked = {0};

    return template_reference_parse(&built, build->template, NULL) &&
           template_reference_parse(&asked, name, NULL) && g_str_equal(built.name, asked.name) &&
           g_str_equal(built.tag ?: DEFAULT_TAG, asked.tag ?: DEFAULT_TAG);
}

/* A template that is named after its base image must not be built on its own previous version. */
static Template *find_template(const Build *build, const char *name)
{
    g_autoptr(Template) template =
        templates_find(build->owner->options.templates, build_scope(build), name, NULL);

    return template && !template->internal && !is_being_built(build, name)
               ? g_steal_pointer(&template)
               : NULL;
}

static bool from_template(Search *search, Template *template, GError **error)
{
    Base *base = search->base;
    auto_json json_object *description = template_describe(template);

    g_ptr_array_add(base->stack->layers, g_strdup(template->image));
    base->template = template_ref(template);
    base->configuration = description_to_configuration(description);
    return build_hold_template(search->build, template, error);
}

bool base_find(Base *base, BuilderSandbox *builder, const char *name, bool pull,
               bool with_credentials, GError **error)
{
    g_auto(Search) search = search_begin(base, builder);
    g_autoptr(Template) template = find_template(search.build, name);

    if (template)
        return from_template(&search, template, error);
    return from_reference(&search, name, pull, with_credentials, error) &&
           search_end(&search, error);
}

bool base_import(Base *base, BuilderSandbox *builder, GError **error)
{
    g_auto(Search) search = search_begin(base, builder);
    const Build *build = search.build;

    base->stack->skips_cache = build->no_cache;
    return (build->image_archive ? from_archive(&search, build->image_archive, build->image, error)
                                 : from_reference(&search, build->image, true, true, error)) &&
           search_end(&search, error);
}
