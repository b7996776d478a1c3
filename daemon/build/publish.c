#include "daemon/build/publish.h"

#include "daemon/runtime/instance.h"
#include "daemon/service/template/reference.h"

static void log_line(void *log, const char *line)
{
    build_log_add(log, "note", line, NULL);
}

static bool test_start_command(const Build *build, const Template *template,
                               const Progress *progress, GError **error)
{
    SandboxSpec spec = {
        .tenant = build_scope(build),
        .actor = build->actor,
        .template = template->version,
        .resources = template->resources,
        .timeout_ms = MAX_READY_TIMEOUT_MS + START_TIMEOUT_MS,
        .network = build->network,
        .is_for_build = true,
        .progress = progress,
    };
    bool existed;

    progress_log(progress, "trying the start command in a sandbox");

    g_autoptr(Sandbox) sandbox =
        sandboxes_create(build->owner->options.sandboxes, &spec, &existed, error);
    if (sandbox)
        sandbox_remove(sandbox, &build->actor, false, NULL);
    return sandbox != NULL;
}

/* A version that has a tag has been through this. */
static bool verify(const Build *build, Template *template, const Progress *progress, GError **error)
{
    Sandboxes *sandboxes = build->owner->options.sandboxes;
    g_autoptr(GPtrArray) tags = templates_tags_of(build->owner->options.templates, template);

    if (tags->len > 0)
        return true;
    return sandboxes_check_storage(sandboxes, template->tenant, error) &&
           sandboxes_prepare_template(sandboxes, template, progress, error) &&
           sandboxes_check_storage(sandboxes, template->tenant, error) &&
           (!template->starts_at_create || test_start_command(build, template, progress, error));
}

static bool move_tags(const Build *build, Template *template, const char *first,
                      const Progress *progress, GError **error)
{
    Templates *templates = build->owner->options.templates;
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    g_strv_builder_add(list, first);
    if (build->tags)
        g_strv_builder_addv(list, (const char **)build->tags);

    g_auto(GStrv) tags = g_strv_builder_end(list);
    templates_mark_verified(templates, template);
    return progress_wait(progress, 0, error) &&
           templates_tag(templates, &build->actor, build_scope(build), template,
                         (const char *const *)tags, build->id, error);
}

char *build_publish(const Build *build, const char *image_path, json_object *description,
                    GError **error)
{
    Templates *templates = build->owner->options.templates;
    Progress progress = {build->cancel_fd, build->deadline, log_line, build->log};
    g_auto(TemplateReference) reference = {0};
    g_autoptr(Template) template = NULL;

    if (!templates_check_name(templates, build->tenant, build->template, error) ||
        !template_reference_parse(&reference, build->template, error) ||
        !(template = templates_add(templates, build->tenant, reference.name, build->is_shared,
                                   image_path, description, error)))
        return NULL;
    if (verify(build, template, &progress, error) &&
        move_tags(build, template, reference.tag ?: DEFAULT_TAG, &progress, error)) {
        g_message("template %s published as %s", template->name, template->version);
        build_emit(build, "template.published",
                   event_details("name", template->name, "version", template->version, "build",
                                 build->id, NULL));
        return g_strdup(template->version);
    }

    Runtime *runtime = sandboxes_options(build->owner->options.sandboxes)->runtimes[0];
    runtime->collect_templates(runtime, g_steal_pointer(&template));
    return NULL;
}
