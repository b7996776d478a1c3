/*
 * The templates that come with hutch: one folder each, as rootfs/build leaves them. They may be
 * added, rebuilt and removed while hutchd runs.
 *
 * The folders are read again every few seconds. A lookup also checks whether their directories have
 * changed, so that a template can be used as soon as the command that builds it has returned.
 */
#include "common/files.h"
#include "daemon/service/template/private.h"

#include <sys/stat.h>

struct BuiltInWatch {
    GStrv directories;
    _Atomic uint64_t stamp; /* of the directories, before they were last read */

    GMutex lock;           /* taken before the catalogue's. `built_in` changes only under both */
    GHashTable *warnings;  /* the last one about each template that cannot be loaded */
    GPtrArray *replaced;   /* the Templates that have left `built_in`, until nothing holds them */
    GPtrArray *old_images; /* the ids of images that are to go once nothing links to them */
    bool has_changed;      /* since templates_refresh() */
};

static GPtrArray *template_list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)template_unref);
}

static Template *with_name(const GPtrArray *list, const char *name)
{
    for (guint i = 0; i < list->len; i++)
        if (g_str_equal(((Template *)list->pdata[i])->name, name))
            return list->pdata[i];
    return NULL;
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

Template *built_in_find(const GPtrArray *list, const char *name)
{
    Template *found = with_name(list, name);

    for (guint i = 0; !found && i < list->len; i++)
        if (has_alias(list->pdata[i], name))
            found = list->pdata[i];
    return found;
}

Template *built_in_read(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = files_path(folder, "template.json");
    auto_json json_object *description = files_read_json(path, error);

    if (!description || !template_check_description(description, error))
        return NULL;
    return template_new(
        &(Template){.name = (char *)name, .description = (char *)message_text(description, NULL)});
}

/* Only a machine's template has an image. */
static Template *load_folder(const Templates *templates, const char *folder, const char *name,
                             GError **error)
{
    g_autoptr(Template) template = built_in_read(folder, name, error);
    g_autofree char *path = files_path(folder, "root.erofs");

    if (!template)
        return NULL;
    if (template->runtime)
        template->folder = g_strdup(folder);
    else if (!(template->image = images_add_built_in(templates->images_dir, path, error)))
        return NULL;
    return g_steal_pointer(&template);
}

/* Returns NULL without an error if no directory has the template. Its link is followed once, so
 * that the image and the description are those of one build. */
static Template *load(const Templates *templates, const char *name, GError **error)
{
    for (char **directory = templates->watch->directories; *directory; directory++) {
        g_autofree char *link = files_path(*directory, "%s", name);
        g_autofree char *folder = realpath(link, NULL);

        if (!folder && errno == ENOENT)
            continue;
        if (!folder) {
            fail_errno(error, "cannot follow %s", link);
            return NULL;
        }
        return load_folder(templates, folder, name, error);
    }
    return NULL;
}

static gboolean is_same_build(const void *a, const void *b)
{
    const Template *first = a, *second = b;

    return g_str_equal(first->name, second->name) && g_strcmp0(first->image, second->image) == 0 &&
           g_strcmp0(first->folder, second->folder) == 0 &&
           g_str_equal(first->description, second->description);
}

/* Pools and template snapshots belong to a Template, so one build must not have two. */
static Template *reuse(const Templates *templates, Template *loaded)
{
    GPtrArray *replaced = templates->watch->replaced;
    guint at;

    if (g_ptr_array_find_with_equal_func(templates->built_in, loaded, is_same_build, &at))
        return template_ref(templates->built_in->pdata[at]);
    if (g_ptr_array_find_with_equal_func(replaced, loaded, is_same_build, &at))
        return g_ptr_array_steal_index(replaced, at);
    return template_ref(loaded);
}

/* A build that cannot be loaded leaves the one before it in use. */
static Template *reload(const Templates *templates, const char *name)
{
    GHashTable *warnings = templates->watch->warnings;
    g_autoptr(GError) error = NULL;
    g_autoptr(Template) loaded = load(templates, name, &error);

    if (!error) {
        g_hash_table_remove(warnings, name);
        return loaded ? reuse(templates, loaded) : NULL;
    }
    if (g_strcmp0(g_hash_table_lookup(warnings, name), error->message) != 0)
        g_warning("cannot load the template %s: %s", name, error->message);
    g_hash_table_insert(warnings, g_strdup(name), g_strdup(error->message));

    Template *before = with_name(templates->built_in, name);
    return before ? template_ref(before) : NULL;
}

/* Includes those in use, which must not seem gone when a directory cannot be listed. */
static GHashTable *list_names(const Templates *templates)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < templates->built_in->len; i++)
        g_hash_table_add(names, g_strdup(((Template *)templates->built_in->pdata[i])->name));
    for (char **directory = templates->watch->directories; *directory; directory++) {
        g_auto(GStrv) entries = files_list(*directory);

        for (char **entry = entries; *entry; entry++)
            if (id_check_name("template", *entry, NULL))
                g_hash_table_add(names, g_strdup(*entry));
    }
    return names;
}

static void switch_to(Templates *templates, GPtrArray *current)
{
    BuiltInWatch *watch = templates->watch;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) before = templates->built_in;

    templates->built_in = current;
    watch->has_changed |= current->len != before->len;
    for (guint i = 0; i < before->len; i++) {
        if (g_ptr_array_find(current, before->pdata[i], NULL))
            continue;
        g_ptr_array_add(watch->replaced, template_ref(before->pdata[i]));
        watch->has_changed = true;
    }
}

static uint64_t stamp_of(char **directories)
{
    uint64_t stamp = 0;
    struct stat status;

    for (; *directories; directories++)
        if (stat(*directories, &status) == 0)
            stamp += status.st_ctim.tv_sec * UINT64_C(1000000000) + status.st_ctim.tv_nsec;
    return stamp;
}

/* Needs the watch's lock. */
static void scan(Templates *templates)
{
    uint64_t stamp = stamp_of(templates->watch->directories);
    g_autoptr(GHashTable) names = list_names(templates);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);
    GPtrArray *current = template_list_new();

    for (GList *name = sorted; name; name = name->next) {
        Template *template = reload(templates, name->data);

        if (template)
            g_ptr_array_add(current, template);
    }
    switch_to(templates, current);
    templates->watch->stamp = stamp;
}

void built_in_open(Templates *templates, const char *const *directories)
{
    templates->built_in = template_list_new();
    templates->watch = g_new(BuiltInWatch, 1);
    *templates->watch = (BuiltInWatch){
        .directories = g_strdupv((char **)directories),
        .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .replaced = template_list_new(),
        .old_images = g_ptr_array_new_with_free_func(g_free),
    };
    scan(templates);
    templates->watch->has_changed = false;
}

void built_in_update(Templates *templates)
{
    if (stamp_of(templates->watch->directories) == templates->watch->stamp)
        return;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->watch->lock);
    scan(templates);
}

GPtrArray *templates_refresh(Templates *templates)
{
    BuiltInWatch *watch = templates->watch;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watch->lock);

    scan(templates);
    if (!watch->has_changed)
        return NULL;
    watch->has_changed = false;

    GPtrArray *replaced = template_list_new();
    for (guint i = 0; i < watch->replaced->len; i++)
        g_ptr_array_add(replaced, template_ref(watch->replaced->pdata[i]));
    return replaced;
}

void built_in_remove_later(Templates *templates, const char *image)
{
    g_ptr_array_add(templates->watch->old_images, g_strdup(image));
}

static gboolean has_image(const void *template, const void *image)
{
    return g_strcmp0(((const Template *)template)->image, image) == 0;
}

static void remove_old_images(Templates *templates)
{
    BuiltInWatch *watch = templates->watch;

    for (guint i = watch->old_images->len; i-- > 0;) {
        const char *image = watch->old_images->pdata[i];

        if (g_ptr_array_find_with_equal_func(templates->built_in, image, has_image, NULL) ||
            g_ptr_array_find_with_equal_func(watch->replaced, image, has_image, NULL) ||
            images_remove_unless_linked(templates->images_dir, image))
            g_ptr_array_remove_index(watch->old_images, i);
    }
}

/* No lookup finds a replaced template, so a count of 1 cannot rise. Its image goes at a later call,
 * since the template snapshots that the caller is about to remove still link to it. */
void built_in_collect(Templates *templates, GPtrArray *collected)
{
    GPtrArray *replaced = templates->watch->replaced;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->watch->lock);

    remove_old_images(templates);
    for (guint i = replaced->len; i-- > 0;) {
        const Template *template = replaced->pdata[i];

        if (g_atomic_int_get(&template->references) > 1)
            continue;
        if (template->image)
            built_in_remove_later(templates, template->image);
        g_ptr_array_add(collected, g_ptr_array_steal_index(replaced, i));
    }
}
