/* The built-in templates that this host could have, but has not built. */
#include "common/files.h"
#include "common/paths.h"
#include "daemon/service/template/private.h"

GPtrArray *recipes_list_missing(const Templates *templates)
{
    g_auto(GStrv) names = files_list(templates->recipes_dir);
    GPtrArray *missing = g_ptr_array_new_with_free_func((GDestroyNotify)template_unref);

    for (char **name = names; *name; name++) {
        if (built_in_find(templates->built_in, *name))
            continue;

        g_autofree char *folder = files_path(templates->recipes_dir, "%s", *name);
        Template *template = built_in_read(folder, *name, NULL);
        if (template)
            g_ptr_array_add(missing, template);
    }
    return missing;
}

bool recipes_check_installed(const Templates *templates, const char *name, GError **error)
{
    g_autoptr(GPtrArray) missing = recipes_list_missing(templates);
    const Template *template = built_in_find(missing, name);

    if (template && !template->runtime && templates->no_machines)
        return fail(error, ERROR_UNSUPPORTED, "%s", templates->no_machines);
    return !template ||
           fail(error, ERROR_NOT_FOUND,
                "the template '%s' is not installed on this host: run `" INSTALL_TEMPLATE_COMMAND
                " %s` there",
                template->name, template->name);
}

void templates_refuse_machines(Templates *templates, const char *problem)
{
    templates->no_machines = problem;
}

GPtrArray *templates_list_missing(Templates *templates)
{
    built_in_update(templates);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    return recipes_list_missing(templates);
}

bool templates_check_installed(Templates *templates, const char *reference, GError **error)
{
    g_auto(TemplateReference) parsed = {0};

    if (!template_reference_parse(&parsed, reference, NULL) ||
        !g_str_equal(parsed.tag ?: DEFAULT_TAG, DEFAULT_TAG))
        return true;
    built_in_update(templates);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    return recipes_check_installed(templates, parsed.name, error);
}
