/* The templates that come with hutch: one folder each, as rootfs/build leaves them. */
#include "common/files.h"
#include "daemon/service/template/private.h"

static Template *load(const char *directory, char *name, const char *images_dir, GError **error)
{
    g_autofree char *description_path = files_path(directory, "%s/template.json", name);
    g_autofree char *image_path = files_path(directory, "%s/root.erofs", name);
    auto_json json_object *description = files_read_json(description_path, error);

    if (!description || !template_check_description(description, error))
        return NULL;

    g_autofree char *image = images_add_built_in(images_dir, image_path, error);
    if (!image)
        return NULL;
    return template_new(&(Template){
        .name = name, .image = image, .description = (char *)message_text(description, NULL)});
}

GPtrArray *built_in_load(const char *directory, const char *images_dir, GError **error)
{
    g_auto(GStrv) names = files_list(directory);
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)template_unref);

    for (char **name = names; *name; name++) {
        Template *template = load(directory, *name, images_dir, error);

        if (!template) {
            fail_within(error, "cannot load the template %s", *name);
            return NULL;
        }
        g_ptr_array_add(list, template);
    }
    return g_steal_pointer(&list);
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

Template *built_in_find(const GPtrArray *built_in, const char *name)
{
    for (guint i = 0; i < built_in->len; i++)
        if (g_str_equal(((Template *)built_in->pdata[i])->name, name))
            return built_in->pdata[i];
    for (guint i = 0; i < built_in->len; i++)
        if (has_alias(built_in->pdata[i], name))
            return built_in->pdata[i];
    return NULL;
}
