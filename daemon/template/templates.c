#include "daemon/template/templates.h"

#include "daemon/store/files.h"

struct Templates {
    GPtrArray *list;
};

static Template *load(const char *directory, const char *name, Hypervisor *hypervisor,
                      GError **error)
{
    g_autofree char *description_path = files_path(directory, "%s/template.json", name);
    g_autofree char *image_path = files_path(directory, "%s/" FILE_IMAGE, name);
    auto_json json_object *description = files_read_json(description_path, error);
    char *image = description ? hypervisor_add_image(hypervisor, image_path, error) : NULL;

    if (!image)
        return NULL;

    Template template = {g_strdup(name), image, g_strdup(message_text(description, NULL))};
    return g_memdup2(&template, sizeof template);
}

Templates *templates_load(const char *directory, Hypervisor *hypervisor, GError **error)
{
    g_auto(GStrv) names = files_list(directory);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    g_autoptr(GHashTable) images = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **name = names; *name; name++) {
        Template *template = load(directory, *name, hypervisor, error);

        if (!template) {
            fail_within(error, "cannot load the template %s", *name);
            return NULL;
        }
        g_ptr_array_add(list, template);
        g_hash_table_add(images, template->image);
    }
    hypervisor_sweep_images(hypervisor, images);

    Templates *templates = g_new(Templates, 1);
    templates->list = g_steal_pointer(&list);
    return templates;
}

const GPtrArray *templates_list(const Templates *templates)
{
    return templates->list;
}

static bool has_alias(const Template *template, const char *name)
{
    auto_json json_object *description = template_describe(template);
    json_object *aliases = message_member(description, "aliases", json_type_array);

    for (size_t i = 0; aliases && i < json_object_array_length(aliases); i++)
        if (g_strcmp0(json_object_get_string(json_object_array_get_idx(aliases, i)), name) == 0)
            return true;
    return false;
}

const Template *templates_find(const Templates *templates, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (guint i = 0; i < templates->list->len; i++) {
        const Template *template = templates->list->pdata[i];

        if (g_str_equal(template->name, name))
            return template;
        g_string_append_printf(known, "%s%s", i ? ", " : "", template->name);
    }
    for (guint i = 0; i < templates->list->len; i++)
        if (has_alias(templates->list->pdata[i], name))
            return templates->list->pdata[i];
    fail(error, ERROR_NOT_FOUND, "there is no template '%.80s'; this host has %s", name,
         known->len ? known->str : "none (scripts/quickstart builds them)");
    return NULL;
}

json_object *template_describe(const Template *template)
{
    return message_parse(template->description, strlen(template->description), NULL);
}
