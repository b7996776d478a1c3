#include "cli/gather/packages.h"

#include "common/programs.h"

#define MANIFEST "package.json"

/* One search in the `exports` or the `imports` of a package. */
typedef struct {
    Selection *selection;
    const Place *package;
    const char *key, *subject, *condition;
} Lookup;

char *pattern_apply(const char *pattern, const char *subject, const char *target)
{
    const char *star = strchr(pattern, '*');

    if (!star)
        return g_str_equal(pattern, subject) ? g_strdup(target) : NULL;
    if (strlen(subject) < strlen(pattern) - 1 || strncmp(pattern, subject, star - pattern) != 0 ||
        !g_str_has_suffix(subject, star + 1))
        return NULL;

    g_autofree char *part =
        g_strndup(subject + (star - pattern), strlen(subject) - strlen(pattern) + 1);
    g_auto(GStrv) pieces = g_strsplit(target, "*", 0);
    return g_strjoinv(part, pieces);
}

/* Tries PLACE with ENDING in place of its last CUT characters. */
static bool add_with_ending(Selection *selection, const Place *place, int cut, const char *ending)
{
    g_autofree char *path =
        g_strdup_printf("%.*s%s", (int)strlen(place->path) - cut, place->path, ending);
    g_autofree char *name =
        g_strdup_printf("%.*s%s", (int)strlen(place->name) - cut, place->name, ending);

    return selection_add(selection,
                         &(Place){path, g_str_equal(place->name, "..") ? place->name : name});
}

static bool add_file(Selection *selection, const Place *place)
{
    /* An import may leave out the extension, or give that which TypeScript will compile to. */
    static const struct {
        const char *written, *meant;
    } endings[] = {
        {"", ""},        {"", ".tsx"},     {"", ".ts"},      {"", ".jsx"},
        {"", ".js"},     {"", ".css"},     {"", ".json"},    {".js", ".ts"},
        {".js", ".tsx"}, {".jsx", ".tsx"}, {".mjs", ".mts"}, {".cjs", ".cts"},
    };
    bool found = false;

    /* Among packages esbuild prefers JavaScript, so one file does not end the search. */
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && *place->name && !(i == 1 && found); i++)
        if (g_str_has_suffix(place->name, endings[i].written))
            found |=
                add_with_ending(selection, place, strlen(endings[i].written), endings[i].meant);
    return found;
}

static bool add_file_or_index(Selection *selection, const Place *folder, const char *relative)
{
    g_autoptr(Place) file = place_join(folder, relative);
    g_autoptr(Place) index = place_join(file, "index");

    return add_file(selection, file) || add_file(selection, index);
}

static json_object *add_manifest(Selection *selection, const Place *folder)
{
    g_autoptr(Place) file = place_join(folder, MANIFEST);

    return selection_add_settings(selection, file);
}

/* Which of several main files esbuild takes depends on all the package's importers. */
static bool add_folder(Selection *selection, const Place *folder)
{
    static const char *const fields[] = {"browser", "module", "main"};
    json_object *manifest = add_manifest(selection, folder);
    bool found = false;

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (message_string(manifest, fields[i], NULL))
            found |= add_file_or_index(selection, folder, message_string(manifest, fields[i], ""));
    return found || add_file_or_index(selection, folder, "index");
}

bool packages_add_path(Selection *selection, const Place *place)
{
    bool found = add_file(selection, place);

    /* "./a/" and "." mean the folder, even beside a file of the same name. */
    return (g_file_test(place->path, G_FILE_TEST_IS_DIR) && add_folder(selection, place)) || found;
}

static bool is_chosen(const char *condition, const Lookup *lookup)
{
    return g_strv_contains(
        (const char *const[]){EXPORT_CONDITIONS, "default", lookup->condition, NULL}, condition);
}

static bool add_target(const Lookup *lookup, const char *target)
{
    g_autofree char *path = pattern_apply(lookup->key, lookup->subject, target);

    if (path && *path == '.')
        add_file_or_index(lookup->selection, lookup->package, path);
    else if (path && *path != '#' && *lookup->subject == '#')
        packages_add(lookup->selection, lookup->package, path, lookup->condition);
    return true;
}

/* Returns whether VALUE has a target under the lookup's conditions. */
static bool add_targets(const Lookup *lookup, json_object *value)
{
    bool found = false;

    if (json_object_is_type(value, json_type_string))
        return add_target(lookup, json_object_get_string(value));
    if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            found |= add_targets(lookup, json_object_array_get_idx(value, i));
    if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach (value, condition, choice)
            if (is_chosen(condition, lookup) && add_targets(lookup, choice))
                return true;
    }
    return found;
}

static void add_mapped(Lookup lookup, json_object *map)
{
    lookup.key = ".";
    if (add_targets(&lookup, map) || !json_object_is_type(map, json_type_object))
        return;
    json_object_object_foreach (map, key, value) {
        lookup.key = key;
        add_targets(&lookup, value);
    }
}

/* The files and packages that stand in for others outside Node. */
static void add_replacements(Selection *selection, const Place *package, json_object *manifest)
{
    json_object *map = message_member(manifest, "browser", json_type_object);

    if (!map)
        return;
    json_object_object_foreach (map, replaced, value) {
        const char *target = message_string(map, replaced, NULL);

        (void)value;
        if (target && !add_file_or_index(selection, package, target) && *target != '.')
            packages_add(selection, package, target, "require");
    }
}

/* The real path of the package's folder, or NULL. */
static char *find_on_disk(const char *directory, const char *package)
{
    g_autofree char *path = g_build_filename(directory, "node_modules", package, NULL);
    g_autofree char *parent = g_path_get_dirname(directory);

    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return realpath(path, NULL);
    return g_str_equal(parent, directory) ? NULL : find_on_disk(parent, package);
}

/* The name at which a search from FOLDER finds something already, or else the outermost one. */
static char *find_in_program(Selection *selection, const Place *folder, const char *package)
{
    g_autofree char *name = g_build_filename(folder->name, "node_modules", package, NULL);
    g_autoptr(Place) parent = place_parent(folder);

    return parent && !g_hash_table_contains(selection->packages, name)
               ? find_in_program(selection, parent, package)
               : g_steal_pointer(&name);
}

/* As npm does, this puts a package at the top, or else, if another version is in the way, within
 * the package OWNER that imports it. Outer files are scanned first, so that hides nothing that a
 * file has found before. */
static Place *locate(Selection *selection, const Place *folder, const Place *owner,
                     const char *package)
{
    g_autofree char *path = find_on_disk(folder->path, package);
    if (!path)
        return NULL;

    g_autofree char *name = find_in_program(selection, folder, package);
    const char *occupant = g_hash_table_lookup(selection->packages, name);
    if (occupant && !g_str_equal(occupant, path)) {
        g_free(name);
        name = g_build_filename(owner->name, "node_modules", package, NULL);
    }

    Place *place = place_new(path, name);
    if (g_hash_table_insert(selection->packages, g_strdup(name), g_strdup(path)))
        add_replacements(selection, place, add_manifest(selection, place));
    return place;
}

static void add_from_package(Selection *selection, const Place *package, const char *subpath,
                             const char *condition)
{
    json_object *exports = json_object_object_get(add_manifest(selection, package), "exports");
    g_autoptr(Place) place = place_join(package, subpath);

    if (exports)
        add_mapped((Lookup){selection, package, .subject = subpath, .condition = condition},
                   exports);
    else
        packages_add_path(selection, place);
}

Place *packages_find(Selection *selection, const Place *folder, const char *specifier,
                     char **subpath)
{
    const char *end = strchrnul(specifier, '/');
    if (*specifier == '@' && *end)
        end = strchrnul(end + 1, '/');

    g_autofree char *name = g_strndup(specifier, end - specifier);
    g_autoptr(Place) owner = NULL;
    json_object *manifest = selection_add_nearest(selection, folder, MANIFEST, &owner);

    *subpath = g_strconcat(".", end, NULL);
    if (!*name || *name == '.' || strstr(name, "/."))
        return NULL;
    if (json_object_object_get(manifest, "exports") &&
        g_str_equal(name, message_string(manifest, "name", "")))
        return g_steal_pointer(&owner);
    return locate(selection, folder, owner ?: folder, name);
}

void packages_add(Selection *selection, const Place *folder, const char *specifier,
                  const char *condition)
{
    g_autoptr(Place) package = NULL;
    g_autofree char *subpath = NULL;

    if (*specifier == '#') {
        json_object *manifest = selection_add_nearest(selection, folder, MANIFEST, &package);

        add_mapped((Lookup){selection, package, .subject = specifier, .condition = condition},
                   message_member(manifest, "imports", json_type_object));
    } else if ((package = packages_find(selection, folder, specifier, &subpath))) {
        add_from_package(selection, package, subpath, condition);
    }
}
