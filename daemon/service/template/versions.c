/* Adds versions and their images to the catalogue, and removes them. */
#include "common/files.h"
#include "common/timestamp.h"
#include "daemon/service/template/private.h"

#include <sys/stat.h>

bool templates_fetch_image(const Templates *templates, const Template *template, int64_t reserve,
                           GError **error)
{
    return images_fetch(templates->images_dir, template->image, reserve, error);
}

char *templates_image_path(const Templates *templates, const Template *template)
{
    return images_path(templates->images_dir, template->image);
}

static struct stat image_status(const Templates *templates, const Template *template)
{
    g_autofree char *path = templates_image_path(templates, template);
    struct stat status;

    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static int64_t folder_bytes(const char *folder)
{
    g_auto(GStrv) names = files_list(folder);
    int64_t bytes = 0;

    for (char **name = names; *name; name++) {
        g_autofree char *path = files_path(folder, "%s", *name);
        struct stat status;

        bytes += stat(path, &status) == 0 ? status.st_size : 0;
    }
    return bytes;
}

int64_t templates_image_bytes(const Templates *templates, const Template *template)
{
    if (template->folder)
        return folder_bytes(template->folder);
    return template->image ? images_size(templates->images_dir, template->image) : 0;
}

int64_t templates_stored_bytes(Templates *templates, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) versions = templates_select(templates, tenant, NULL);
    g_autoptr(GHashTable) counted = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t bytes = 0;

    for (guint i = 0; i < versions->len; i++) {
        const Template *template = ((Version *)versions->pdata[i])->template;

        if (g_hash_table_add(counted, template->image))
            bytes += templates_image_bytes(templates, template);
    }
    return bytes;
}

static bool is_same(const Template *template, const VersionRow *row)
{
    return g_str_equal(template->name, row->name) && template->is_shared == row->is_shared &&
           g_str_equal(template->description, row->description);
}

/* Finds a version of the tenant whose image is the file at PATH. Prefers one that matches ROW. */
static Template *find_same_image(Templates *templates, const VersionRow *row, const char *path)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) versions = templates_select(templates, row->tenant, NULL);
    Template *existing = NULL;
    struct stat file;

    if (stat(path, &file) < 0)
        return NULL;
    for (guint i = 0; i < versions->len; i++) {
        Template *template = ((Version *)versions->pdata[i])->template;
        struct stat image = image_status(templates, template);

        if (image.st_dev == file.st_dev && image.st_ino == file.st_ino &&
            (!existing || is_same(template, row)))
            existing = template;
    }
    return existing ? template_ref(existing) : NULL;
}

static Template *record(Templates *templates, const VersionRow *row, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);

    if (!store_put_version(templates->store, row, error))
        return NULL;
    return template_ref(templates_insert(templates, row)->template);
}

Template *templates_add(Templates *templates, const char *scope, const char *name, bool is_shared,
                        const char *image_path, json_object *description, GError **error)
{
    g_autofree char *id = id_new();
    VersionRow row = {
        .id = id,
        .tenant = (char *)(scope ?: ""),
        .name = (char *)name,
        .description = (char *)message_text(description, NULL),
        .created_at = now_ms(),
        .is_shared = is_shared,
    };
    g_autoptr(Template) existing = find_same_image(templates, &row, image_path);

    if (existing && is_same(existing, &row))
        return g_steal_pointer(&existing);

    g_autofree char *image =
        existing ? g_strdup(existing->image) : images_add(templates->images_dir, image_path, error);
    Template *template = (row.image = image) ? record(templates, &row, error) : NULL;
    if (!template && image && !existing)
        images_remove(templates->images_dir, image);
    return template;
}

static bool is_image_in_use(Templates *templates, const Template *gone)
{
    g_autoptr(GPtrArray) versions = templates_select(templates, gone->tenant, NULL);

    for (guint i = 0; i < versions->len; i++)
        if (g_str_equal(((Version *)versions->pdata[i])->template->image, gone->image))
            return true;
    return false;
}

/* References are taken only under the lock or from another reference, so a count of 1 cannot
 * rise. */
static GPtrArray *select_unreferenced(Templates *templates)
{
    GPtrArray *unreferenced = g_ptr_array_new();
    GHashTableIter next;

    g_hash_table_iter_init(&next, templates->versions);
    for (Version *version; g_hash_table_iter_next(&next, NULL, (void **)&version);)
        if (version->tags->len == 0 && g_atomic_int_get(&version->template->references) == 1)
            g_ptr_array_add(unreferenced, version);
    return unreferenced;
}

static Template *drop(Templates *templates, Version *version)
{
    Template *template = template_ref(version->template);

    g_hash_table_remove(templates->versions, template->version);
    if (!is_image_in_use(templates, template))
        images_remove(templates->images_dir, template->image);
    templates_emit(templates, NULL, "template.collected", template, NULL);
    return template;
}

/* A caller that stores a snapshot holds a reference, so references are checked before the
 * database. */
GPtrArray *templates_collect(Templates *templates)
{
    GPtrArray *collected = g_ptr_array_new_with_free_func((GDestroyNotify)template_unref);

    built_in_collect(templates, collected);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) unreferenced = select_unreferenced(templates);
    g_autoptr(GPtrArray) untagged =
        unreferenced->len > 0 ? store_unused_versions(templates->store, NULL) : NULL;

    for (guint i = 0; untagged && i < untagged->len; i++) {
        const VersionRow *row = untagged->pdata[i];
        Version *version = templates_with_id(templates, NULL, row->id);

        if (g_ptr_array_find(unreferenced, version, NULL) &&
            store_delete_version(templates->store, row->id, NULL))
            g_ptr_array_add(collected, drop(templates, version));
    }
    return collected;
}
