#include "daemon/build/bases.h"

#include "daemon/build/description.h"
#include "daemon/build/registry.h"
#include "daemon/service/template/reference.h"
#include "proto/oci.h"

/* An image on its way to being a Base. Each step leaves `note` NULL if it has found none. */
typedef struct {
    Workshop *workshop;
    Build *build;
    Base *base;
    json_object *note;
} Search;

static void search_clear(Search *search)
{
    json_object_put(search->note);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

void base_clear(Base *base)
{
    g_clear_pointer(&base->stack, stack_free);
    json_object_put(base->configuration);
    g_clear_pointer(&base->template, template_unref);
}

static Search search_begin(Base *base, Workshop *workshop)
{
    base->stack = stack_new();
    return (Search){workshop, workshop_build(workshop), base, NULL};
}

static bool search_end(Search *search, GError **error)
{
    search->base->stack->afresh = false;
    search->base->configuration = json_object_get(json_object_object_get(search->note, "config"));
    return template_check_size(search->base->configuration, "the image's configuration", error);
}

static bool recall(Search *search, const char *key)
{
    search->note = stack_recall(search->base->stack, search->build, key);
    return search->base->cached = search->note != NULL;
}

static bool import(Search *search, json_object *request, const char *key, GError **error)
{
    Stack *stack = search->base->stack;
    auto_json json_object *answer = stack_work(stack, search->workshop, request, error);

    return answer &&
           (search->note = stack_keep(stack, search->workshop, request, key,
                                      message_member(answer, "config", json_type_object), error));
}

/* NAME chooses among the archive's images, and may be NULL. */
static bool from_archive(Search *search, const char *archive, const char *name, GError **error)
{
    g_autofree char *key = cache_key("image archive", archive, name ?: "", NULL);
    auto_json json_object *request = workshop_request("import");

    message_set_string(request, "tree", archive);
    message_set_string(request, "name", name);
    return recall(search, key) || (workshop_extract(search->workshop, archive, error) &&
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

        if (!workshop_send(search->workshop, *blob, to, -1, error))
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
    if (recall(search, key))
        return true;

    g_autofree char *tree = id_new();
    g_auto(GStrv) blobs = pull_blobs(pull, error);
    auto_json json_object *request = workshop_request("import");
    message_set_string(request, "tree", tree);
    message_set_string(message_add_object(request, "manifest"), "digest", pull_digest(pull));
    return blobs && send_blobs(search, blobs, tree, error) && import(search, request, key, error);
}

static bool from_reference(Search *search, const char *name, bool pull, bool with_credentials,
                           GError **error)
{
    const Build *build = search->build;
    g_autofree char *key = cache_key("image name", name, NULL);

    if (!pull && recall(search, key))
        return true;
    if (build->client_pulls ? !from_client(search, name, error)
                            : !from_registry(search, name, with_credentials, error))
        return fail_within(error, "cannot get the image %.200s", name);
    return cache_note(build->owner->cache, build->tenant, key, search->note, error);
}

static bool is_being_built(const Build *build, const char *name)
{
    g_auto(TemplateReference) built = {0};
    g_auto(TemplateReference) asked = {0};

    return template_reference_parse(&built, build->template, NULL) &&
           template_reference_parse(&asked, name, NULL) && g_str_equal(built.name, asked.name) &&
           g_str_equal(built.tag ?: DEFAULT_TAG, asked.tag ?: DEFAULT_TAG);
}

/* A template named after its base image must not grow on its own last version. */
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

bool base_find(Base *base, Workshop *workshop, const char *name, bool pull, bool with_credentials,
               GError **error)
{
    g_auto(Search) search = search_begin(base, workshop);
    g_autoptr(Template) template = find_template(search.build, name);

    if (template)
        return from_template(&search, template, error);
    return from_reference(&search, name, pull, with_credentials, error) &&
           search_end(&search, error);
}

bool base_import(Base *base, Workshop *workshop, GError **error)
{
    g_auto(Search) search = search_begin(base, workshop);
    const Build *build = search.build;

    base->stack->afresh = build->no_cache;
    return (build->image_archive ? from_archive(&search, build->image_archive, build->image, error)
                                 : from_reference(&search, build->image, true, true, error)) &&
           search_end(&search, error);
}
