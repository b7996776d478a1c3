/* Opening the catalogue, and looking things up in it. */
#include "daemon/service/template/private.h"

enum {
    MAX_HINT_BYTES = 200
};

static void version_free(void *argument)
{
    Version *version = argument;

    template_unref(version->template);
    g_ptr_array_unref(version->tags);
    g_free(version);
}

Version *templates_insert(Templates *templates, const VersionRow *row)
{
    const Template *built_in_of_name = built_in_find(templates->built_in, row->name);
    Version *version = g_new0(Version, 1);

    version->template =
        template_new(&(Template){row->id, row->tenant, row->name, row->image, row->description,
                                 row->created_at, .is_shared = row->is_shared});
    version->template->internal = built_in_of_name && built_in_of_name->internal;
    version->tags = g_ptr_array_new_with_free_func((GDestroyNotify)tag_row_free);
    g_hash_table_insert(templates->versions, version->template->version, version);
    return version;
}

static bool load_rows(Templates *templates, GError **error)
{
    g_autoptr(GPtrArray) versions = store_versions(templates->store, error);
    g_autoptr(GPtrArray) tags = versions ? store_tags(templates->store, error) : NULL;

    if (!tags)
        return false;
    for (guint i = 0; i < versions->len; i++)
        templates_insert(templates, versions->pdata[i]);
    for (guint i = 0; i < tags->len; i++) {
        const TagRow *tag = tags->pdata[i];
        Version *version = templates_with_id(templates, NULL, tag->version);

        if (!version)
            continue;
        g_ptr_array_add(version->tags, tag_row_copy(tag));
        version->verified = true;
    }
    return true;
}

static void sweep_images(Templates *templates)
{
    g_autoptr(GPtrArray) all = templates_list(templates, NULL);
    g_autoptr(GHashTable) images = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < all->len; i++)
        if (((Template *)all->pdata[i])->image)
            g_hash_table_add(images, ((Template *)all->pdata[i])->image);

    g_auto(GStrv) linked = images_sweep(templates->images_dir, images);
    for (char **image = linked; *image; image++)
        built_in_remove_later(templates, *image);
}

Templates *templates_open(const BuiltInPaths *paths, Store *store, const char *state_dir,
                          Events *events, GError **error)
{
    Templates *templates = g_new(Templates, 1);

    *templates = (Templates){
        .store = store,
        .images_dir = images_directory(state_dir),
        .recipes_dir = g_strdup(paths->recipes),
        .events = events,
        .versions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, version_free),
    };
    built_in_open(templates, paths->built);
    if (!load_rows(templates, error))
        return NULL;
    sweep_images(templates);
    return templates;
}

void templates_watch(Templates *templates, void (*changed)(void *context), void *context)
{
    templates->changed = changed;
    templates->context = context;
}

static bool matches(const char *wanted, const char *text)
{
    return !wanted || g_str_equal(wanted, text);
}

Version *templates_with_id(Templates *templates, const char *scope, const char *id)
{
    Version *version = g_hash_table_lookup(templates->versions, id);

    if (!version || matches(scope, version->template->tenant))
        return version;
    /* Removing its tags withdraws a shared version. */
    return version->template->is_shared && version->tags->len > 0 ? version : NULL;
}

static int compare_versions(const void *a, const void *b)
{
    const Template *first = (*(Version *const *)a)->template;
    const Template *second = (*(Version *const *)b)->template;

    return strcmp(first->tenant, second->tenant)
               ?: strcmp(first->name, second->name)
               ?: (first->created_at > second->created_at) -
                      (first->created_at < second->created_at);
}

GPtrArray *templates_select(Templates *templates, const char *tenant, const char *name)
{
    GPtrArray *selected = g_ptr_array_new();
    GHashTableIter next;

    g_hash_table_iter_init(&next, templates->versions);
    for (Version *version; g_hash_table_iter_next(&next, NULL, (void **)&version);)
        if (matches(tenant, version->template->tenant) && matches(name, version->template->name))
            g_ptr_array_add(selected, version);
    g_ptr_array_sort(selected, compare_versions);
    return selected;
}

GPtrArray *templates_select_shared(Templates *templates, const char *name)
{
    GPtrArray *selected = templates_select(templates, "", name);

    for (guint i = selected->len; i-- > 0;) {
        const Version *version = selected->pdata[i];

        if (!version->template->is_shared || version->tags->len == 0)
            g_ptr_array_remove_index(selected, i);
    }
    return selected;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(Version *const *)a)->template->name, (*(Version *const *)b)->template->name);
}

/* The versions that SCOPE can name: by name, and within one name the shared ones first. */
static GPtrArray *select_usable(Templates *templates, const char *scope, const char *name)
{
    if (!scope || !*scope)
        return templates_select(templates, "", name);

    GPtrArray *usable = templates_select_shared(templates, name);
    g_ptr_array_extend_and_steal(usable, templates_select(templates, scope, name));
    g_ptr_array_sort(usable, compare_names);
    return usable;
}

/* The id of a build, which may have the form of a UUID, stands for the tags that it set. */
Template *templates_with_tag(const GPtrArray *versions, const char *tag)
{
    g_autoptr(GString) build = g_string_new(tag);

    g_string_replace(build, "-", "", 0);
    for (guint i = versions->len; i-- > 0;) {
        const Version *version = versions->pdata[i];

        for (guint j = 0; j < version->tags->len; j++) {
            const TagRow *row = version->tags->pdata[j];

            if (g_str_equal(row->tag, tag) || g_strcmp0(row->build, build->str) == 0)
                return version->template;
        }
    }
    return NULL;
}

static void hint_at(GString *hint, const char *word)
{
    if (hint->len < MAX_HINT_BYTES)
        g_string_append_printf(hint, "%s%s", hint->len ? ", " : "", word);
    else if (!g_str_has_suffix(hint->str, "..."))
        g_string_append(hint, ", ...");
}

static char *list_installable(const Templates *templates)
{
    g_autoptr(GPtrArray) missing = recipes_list_missing(templates);
    GString *names = g_string_new(NULL);

    for (guint i = 0; i < missing->len; i++)
        if (!((Template *)missing->pdata[i])->internal)
            hint_at(names, ((Template *)missing->pdata[i])->name);
    return g_string_free(names, FALSE);
}

static bool fail_no_name(Templates *templates, const char *scope, const char *text, GError **error)
{
    g_autoptr(GPtrArray) usable = select_usable(templates, scope, NULL);
    g_autoptr(GString) known = g_string_new(NULL);
    const char *last = "";

    for (guint i = 0; i < templates->built_in->len; i++)
        if (!((Template *)templates->built_in->pdata[i])->internal)
            hint_at(known, ((Template *)templates->built_in->pdata[i])->name);
    for (guint i = 0; i < usable->len; i++) {
        const Version *version = usable->pdata[i];

        if (version->tags->len > 0 && !g_str_equal(version->template->name, last))
            hint_at(known, last = version->template->name);
    }

    g_autofree char *missing = list_installable(templates);
    return fail(error, ERROR_NOT_FOUND, "there is no template '%.80s'; this host has %s%s%s", text,
                known->len ? known->str : "none", *missing ? ", and can install " : "", missing);
}

static char *list_tags(const GPtrArray *versions)
{
    GString *tags = g_string_new(NULL);

    for (guint i = 0; i < versions->len; i++) {
        const Version *version = versions->pdata[i];

        for (guint j = 0; j < version->tags->len; j++)
            hint_at(tags, ((TagRow *)version->tags->pdata[j])->tag);
    }
    return g_string_free(tags, FALSE);
}

/* A tenant's own template takes precedence, so that a new shared or built-in template never shadows
 * it. */
static Template *find_by_name(Templates *templates, const char *scope, const char *text,
                              GError **error)
{
    g_auto(TemplateReference) reference = {0};

    if (!template_reference_parse(&reference, text, NULL)) {
        fail_no_name(templates, scope, text, error);
        return NULL;
    }

    const char *tag = reference.tag ?: DEFAULT_TAG;
    g_autoptr(GPtrArray) versions = select_usable(templates, scope, reference.name);
    Template *found = templates_with_tag(versions, tag);
    if (!found && g_str_equal(tag, DEFAULT_TAG))
        found = built_in_find(templates->built_in, reference.name);
    if (found)
        return found;

    g_autofree char *tags = list_tags(versions);
    if (*tags)
        fail(error, ERROR_NOT_FOUND, "the template %s has no tag '%s', only %s", reference.name,
             tag, tags);
    else if (recipes_check_installed(templates, reference.name, error))
        fail_no_name(templates, scope, text, error);
    return NULL;
}

Template *templates_find(Templates *templates, const char *scope, const char *reference,
                         GError **error)
{
    built_in_update(templates);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    const Version *version = templates_with_id(templates, scope, reference);
    Template *found =
        version ? version->template : find_by_name(templates, scope, reference, error);

    return found ? template_ref(found) : NULL;
}

Template *templates_find_shared(Templates *templates, const char *reference)
{
    g_auto(TemplateReference) parsed = {0};

    if (!template_reference_parse(&parsed, reference, NULL))
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) versions = templates_select_shared(templates, parsed.name);
    Template *found = templates_with_tag(versions, parsed.tag ?: DEFAULT_TAG);
    return found ? template_ref(found) : NULL;
}

Template *templates_find_version(Templates *templates, const char *name, const char *version)
{
    if (version)
        return templates_find(templates, NULL, version, NULL);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    Template *built_in = built_in_find(templates->built_in, name);
    return built_in ? template_ref(built_in) : NULL;
}

static GPtrArray *list_with(Templates *templates, const char *scope,
                            GPtrArray *(*select)(Templates *, const char *, const char *))
{
    built_in_update(templates);

    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)template_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&templates->lock);
    g_autoptr(GPtrArray) versions = select(templates, scope, NULL);

    for (guint i = 0; i < templates->built_in->len; i++)
        g_ptr_array_add(list, template_ref(templates->built_in->pdata[i]));
    for (guint i = 0; i < versions->len; i++)
        g_ptr_array_add(list, template_ref(((Version *)versions->pdata[i])->template));
    return list;
}

GPtrArray *templates_list(Templates *templates, const char *scope)
{
    return list_with(templates, scope, templates_select);
}

GPtrArray *templates_list_usable(Templates *templates, const char *scope)
{
    return list_with(templates, scope, scope ? select_usable : templates_select);
}
