#include "daemon/build/publish.h"

#include "daemon/runtime/instance.h"
#include "daemon/service/template/reference.h"

static GStrv list_tags(const Publication *publication, const char *first, GError **error)
{
    g_autoptr(GStrvBuilder) tags = g_strv_builder_new();

    g_strv_builder_add(tags, first ?: DEFAULT_TAG);
    for (const char *const *tag = publication->tags; tag && *tag; tag++) {
        if (!template_check_tag(*tag, error))
            return NULL;
        g_strv_builder_add(tags, *tag);
    }
    return g_strv_builder_end(tags);
}

static bool test_start_command(Sandboxes *sandboxes, const Template *template,
                               const Publication *publication, GError **error)
{
    SandboxSpec spec = publication->trial ? *publication->trial : (SandboxSpec){0};
    bool existed;

    spec.tenant = publication->tenant;
    spec.template = template->version;
    spec.name = spec.from = NULL;
    spec.resources = template->resources;
    spec.timeout_ms = MAX_READY_TIMEOUT_MS + START_TIMEOUT_MS;
    spec.is_for_build = true;
    spec.progress = &publication->progress;
    progress_log(spec.progress, "trying the start command in a sandbox");

    g_autoptr(Sandbox) sandbox = sandboxes_create(sandboxes, &spec, &existed, error);
    if (sandbox)
        sandbox_remove(sandbox, publication->actor, false, NULL);
    return sandbox != NULL;
}

/* A version that has a tag has been through this. */
static bool verify(Sandboxes *sandboxes, Template *template, const Publication *publication,
                   GError **error)
{
    g_autoptr(GPtrArray) tags =
        templates_tags_of(sandboxes_options(sandboxes)->templates, template);

    if (tags->len > 0)
        return true;
    return sandboxes_check_storage(sandboxes, template->tenant, error) &&
           sandboxes_prepare_template(sandboxes, template, &publication->progress, error) &&
           sandboxes_check_storage(sandboxes, template->tenant, error) &&
           (!template->starts_at_create ||
            test_start_command(sandboxes, template, publication, error));
}

static bool move_tags(Sandboxes *sandboxes, Template *template, const Publication *publication,
                      GStrv tags, GError **error)
{
    templates_mark_verified(sandboxes_options(sandboxes)->templates, template);
    return progress_wait(&publication->progress, 0, error) &&
           templates_tag(sandboxes_options(sandboxes)->templates, publication->actor, template,
                         (const char *const *)tags, publication->build, error);
}

static void announce(Sandboxes *sandboxes, const Template *template, const Publication *publication)
{
    json_object *details = event_details("name", template->name, "version", template->version,
                                         "build", publication->build, NULL);

    g_message("template %s published as %s", template->name, template->version);
    events_emit(sandboxes_options(sandboxes)->events, (Event){.type = "template.published",
                                                              .tenant = template->tenant,
                                                              .actor = publication->actor,
                                                              .details = details});
}

Template *sandboxes_publish_template(Sandboxes *sandboxes, const Publication *publication,
                                     GError **error)
{
    Templates *templates = sandboxes_options(sandboxes)->templates;
    g_auto(TemplateReference) reference = {0};
    g_auto(GStrv) tags = NULL;
    g_autoptr(Template) template = NULL;

    if (!templates_check_name(templates, publication->tenant, publication->reference, error) ||
        !template_reference_parse(&reference, publication->reference, error) ||
        !(tags = list_tags(publication, reference.tag, error)) ||
        !template_check_description(publication->description, error) ||
        !(template = templates_add(templates, publication->tenant, reference.name,
                                   publication->image_path, publication->description, error)))
        return NULL;
    if (verify(sandboxes, template, publication, error) &&
        move_tags(sandboxes, template, publication, tags, error)) {
        announce(sandboxes, template, publication);
        return g_steal_pointer(&template);
    }

    Runtime *runtime = sandboxes_options(sandboxes)->runtime;
    runtime->collect_templates(runtime, g_steal_pointer(&template));
    return NULL;
}
