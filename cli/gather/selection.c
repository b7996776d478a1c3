#include "cli/gather/selection.h"

#include "cli/display.h"
#include "common/programs.h"
#include "common/text.h"

#include <sys/stat.h>

Place *place_new(const char *path, const char *name)
{
    return g_memdup2(&(Place){g_strdup(path), g_strdup(name)}, sizeof(Place));
}

Place *place_join(const Place *folder, const char *relative)
{
    /* A root that no import can guess shows whether the result has left it. */
    static const char root[] = "/\n";
    g_autofree char *base = g_build_filename(root, folder->name, NULL);
    g_autofree char *name = g_canonicalize_filename(relative, base);
    g_autofree char *path = g_canonicalize_filename(relative, folder->path);

    return place_new(path, g_str_equal(name, root) ? "" : path_beneath(root, name) ?: "..");
}

Place *place_parent(const Place *place)
{
    return *place->name && !g_str_equal(place->name, "..") ? place_join(place, "..") : NULL;
}

void place_free(Place *place)
{
    g_free(place->path);
    g_free(place->name);
    g_free(place);
}

unsigned place_depth(const Place *place)
{
    unsigned depth = 0;

    for (const char *at = place->name; (at = strstr(at, "node_modules/")); at++)
        depth++;
    return depth;
}

static int compare_depths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return (int)place_depth(a) - (int)place_depth(b);
}

static int compare_names(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static void put_json(void *object)
{
    json_object_put(object);
}

Selection selection_new(const Project *project)
{
    return (Selection){
        .project = project,
        .files = g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_bytes_unref),
        .unscanned = g_sequence_new((GDestroyNotify)place_free),
        .settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, put_json),
        .packages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void selection_clear(Selection *selection)
{
    g_tree_unref(selection->files);
    g_sequence_free(selection->unscanned);
    g_hash_table_unref(selection->settings);
    g_hash_table_unref(selection->packages);
    g_hash_table_unref(selection->refused);
    g_clear_error(&selection->failure);
}

static GBytes *load(const char *path, size_t size, bool is_code, GError **error)
{
    g_autoptr(GBytes) saved = text_read(path, size, error);
    if (!saved || !is_code)
        return g_steal_pointer(&saved);

    GBytes *code =
        text_normalize_code(g_bytes_get_data(saved, NULL), g_bytes_get_size(saved), error);
    if (!code)
        fail_within(error, "%s", path);
    return code;
}

void selection_add_named(Selection *selection, const Place *file)
{
    bool is_code = HAS_EXTENSION(file->name, JAVASCRIPT_EXTENSIONS, COMPILED_EXTENSIONS);
    struct stat status = {0};

    if (selection->failure || g_tree_lookup(selection->files, file->name))
        return;
    stat(file->path, &status);
    selection->bytes += status.st_size;
    if (!program_check_size(g_tree_nnodes(selection->files) + 1, selection->bytes,
                            &selection->failure))
        return;

    GBytes *content = load(file->path, status.st_size, is_code, &selection->failure);
    if (content)
        g_tree_insert(selection->files, g_strdup(file->name), content);
    if (content && is_code)
        g_sequence_insert_sorted(selection->unscanned, place_new(file->path, file->name),
                                 compare_depths, NULL);
}

bool selection_add(Selection *selection, const Place *file)
{
    g_autofree char *real = realpath(file->path, NULL);

    if (!real || !g_file_test(real, G_FILE_TEST_IS_REGULAR))
        return false;

    const char *objection = project_objection(selection->project, real);
    if (!objection && g_str_equal(file->name, ".."))
        objection = "it lies outside the project";
    if (!objection)
        selection_add_named(selection, &(Place){real, file->name});
    else if (g_hash_table_add(selection->refused, g_strdup(real)))
        display_notice("not sending %s, which the program seems to import: %s", real, objection);
    return true;
}

json_object *settings_parse(GBytes *text)
{
    g_autofree char *plain =
        text_normalize(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL);
    auto_json json_object *value = plain ? json_tokener_parse(plain) : NULL;

    return json_object_is_type(value, json_type_object) ? g_steal_pointer(&value) : NULL;
}

json_object *selection_add_settings(Selection *selection, const Place *file)
{
    if (!g_hash_table_contains(selection->settings, file->name)) {
        GBytes *text =
            selection_add(selection, file) ? g_tree_lookup(selection->files, file->name) : NULL;

        g_hash_table_insert(selection->settings, g_strdup(file->name),
                            text ? settings_parse(text) : NULL);
    }
    return g_hash_table_lookup(selection->settings, file->name);
}

json_object *selection_add_nearest(Selection *selection, const Place *folder, const char *name,
                                   Place **found)
{
    g_autoptr(Place) file = place_join(folder, name);
    g_autoptr(Place) parent = place_parent(folder);
    /* No import has asked for it, so one that may not be sent is passed over in silence. */
    json_object *settings = project_objection(selection->project, file->path)
                                ? NULL
                                : selection_add_settings(selection, file);

    if (settings)
        *found = place_new(folder->path, folder->name);
    return settings || !parent ? settings : selection_add_nearest(selection, parent, name, found);
}

Place *selection_next(Selection *selection)
{
    GSequenceIter *first = g_sequence_get_begin_iter(selection->unscanned);

    if (selection->failure || g_sequence_iter_is_end(first))
        return NULL;

    const Place *file = g_sequence_get(first);
    Place *copy = place_new(file->path, file->name);
    g_sequence_remove(first);
    return copy;
}
