#include "cli/gather/tsconfig.h"

#include "cli/gather/packages.h"
#include "cli/table.h"

enum {
    MAX_FILES = 16 /* they may extend each other in a circle */
};

typedef struct {
    Selection *selection;
    Tsconfig result;
    unsigned files;
} Reader;

static void read_settings(Reader *reader, const Place *folder, json_object *settings);

static void replace(Place **place, Place *value)
{
    g_clear_pointer(place, place_free);
    *place = value;
}

static bool read_file(Reader *reader, const Place *base, const char *relative, const char *ending)
{
    g_autofree char *name = g_strconcat(relative, ending, NULL);
    g_autoptr(Place) file = place_join(base, name);
    g_autoptr(Place) folder = place_parent(file);
    json_object *settings = selection_add_settings(reader->selection, file);

    if (settings)
        read_settings(reader, folder, settings);
    return settings != NULL;
}

static void extend(Reader *reader, const Place *folder, json_object *value)
{
    const char *name =
        json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
    g_autofree char *rest = NULL;

    if (!name || ++reader->files > MAX_FILES)
        return;

    g_autoptr(Place) package =
        *name == '.' ? NULL : packages_find(reader->selection, folder, name, &rest);
    const Place *base = package ?: folder;
    const char *relative = package ? rest : name;
    if (!read_file(reader, base, relative, "") && !read_file(reader, base, relative, ".json"))
        read_file(reader, base, relative, "/tsconfig.json");
}

static void read_settings(Reader *reader, const Place *folder, json_object *settings)
{
    json_object *options = message_member(settings, "compilerOptions", json_type_object);
    json_object *bases = message_member(settings, "extends", json_type_array);
    const char *base_url = message_string(options, "baseUrl", NULL);
    Tsconfig *result = &reader->result;

    extend(reader, folder, json_object_object_get(settings, "extends"));
    for (size_t i = 0; bases && i < json_object_array_length(bases); i++)
        extend(reader, folder, json_object_array_get_idx(bases, i));
    if (message_member(options, "paths", json_type_object)) {
        result->paths = message_member(options, "paths", json_type_object);
        replace(&result->paths_folder, place_new(folder->path, folder->name));
    }
    if (base_url)
        replace(&result->base_url, place_join(folder, base_url));
    result->jsx_import_source =
        message_string(options, "jsxImportSource", result->jsx_import_source);
}

Tsconfig tsconfig_add(Selection *selection, const Place *folder)
{
    Reader reader = {.selection = selection};
    g_autoptr(Place) found = NULL;
    json_object *settings =
        selection_add_nearest(selection, folder, "tsconfig.json", &found)
            ?: selection_add_nearest(selection, folder, "jsconfig.json", &found);

    if (settings)
        read_settings(&reader, found, settings);
    return reader.result;
}

void tsconfig_clear(Tsconfig *tsconfig)
{
    replace(&tsconfig->paths_folder, NULL);
    replace(&tsconfig->base_url, NULL);
}

static bool add_from(Selection *selection, const Place *folder, const char *relative)
{
    g_autoptr(Place) place = folder && relative ? place_join(folder, relative) : NULL;

    return place && packages_add_path(selection, place);
}

bool tsconfig_add_import(const Tsconfig *tsconfig, Selection *selection, const char *specifier)
{
    bool found = false;

    if (tsconfig->paths) {
        json_object_object_foreach (tsconfig->paths, pattern, targets) {
            for (size_t i = 0; i < list_length(targets); i++) {
                const char *target = json_object_get_string(json_object_array_get_idx(targets, i));
                g_autofree char *path = pattern_apply(pattern, specifier, target ?: "");

                found |= add_from(selection, tsconfig->base_url ?: tsconfig->paths_folder, path);
            }
        }
    }
    return found || add_from(selection, tsconfig->base_url, specifier);
}
