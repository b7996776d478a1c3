#include "cli/gather/walk.h"

#include "cli/gather/imports.h"
#include "cli/gather/packages.h"
#include "cli/gather/tsconfig.h"
#include "common/files.h"
#include "common/programs.h"

/* The file that is being scanned. */
typedef struct {
    Selection *selection;
    const Place *folder;
    const Tsconfig *tsconfig;
} Importer;

/* Links are left alone, since they could lead in a circle, or over the whole disk. */
static void add_matches(Selection *selection, const Place *folder, const char *pattern)
{
    g_auto(GStrv) names = files_list(folder->path);

    for (char **name = names; *name && !selection->failure; name++) {
        g_autoptr(Place) place = place_join(folder, *name);

        if (**name == '.' || g_str_equal(*name, "node_modules") ||
            g_file_test(place->path, G_FILE_TEST_IS_SYMLINK))
            continue;
        if (g_file_test(place->path, G_FILE_TEST_IS_DIR))
            add_matches(selection, place, pattern);
        else if (g_pattern_match_simple(pattern, place->name) &&
                 !project_objection(selection->project, place->path))
            selection_add(selection, place);
    }
}

static void add_pattern(const Importer *importer, const char *pattern)
{
    g_autofree char *start = g_strndup(pattern, strcspn(pattern, "*"));
    g_autofree char *directory = g_path_get_dirname(start);
    g_autoptr(Place) folder = place_join(importer->folder, directory);
    g_autoptr(Place) whole = place_join(importer->folder, pattern);
    g_autofree char *real = realpath(folder->path, NULL);
    bool is_in_own_folder =
        importer->selection->project->kind == ROOT_OWN || place_depth(folder) > 0;

    if (is_in_own_folder && !g_str_equal(folder->name, "..") && g_strcmp0(real, folder->path) == 0)
        add_matches(importer->selection, folder, whole->name);
}

static bool is_built_in(const char *specifier)
{
    g_autofree char *package = g_strndup(specifier, strcspn(specifier, "/"));

    return strchr(package, ':') ||
           g_strv_contains((const char *const[]){BUILT_IN_MODULES, NULL}, package);
}

static void add_specifier(const Importer *importer, const char *specifier, const char *condition)
{
    if (*specifier == '.' || *specifier == '/') {
        g_autoptr(Place) place = place_join(importer->folder, specifier);

        packages_add_path(importer->selection, place);
    } else if (!is_built_in(specifier) &&
               !tsconfig_add_import(importer->tsconfig, importer->selection, specifier)) {
        packages_add(importer->selection, importer->folder, specifier, condition);
    }
}

/* Compiled JSX imports these without saying so. */
static void add_jsx_runtime(const Importer *importer, const char *package)
{
    static const char *const modules[] = {"", "/jsx-runtime", "/jsx-dev-runtime"};

    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        g_autofree char *specifier = g_strconcat(package, modules[i], NULL);

        add_specifier(importer, specifier, "import");
    }
}

static void visit(const char *specifier, ImportKind kind, void *importer)
{
    g_autofree char *without_query = g_strndup(specifier, strcspn(specifier, "?"));

    if (kind == IMPORT_PATTERN)
        add_pattern(importer, specifier);
    else if (kind == IMPORT_JSX)
        add_jsx_runtime(importer, specifier);
    else
        add_specifier(importer, without_query, kind == IMPORT_REQUIRE ? "require" : "import");
}

static void note_file(const char *specifier, ImportKind kind G_GNUC_UNUSED, void *found)
{
    *(bool *)found |= !is_built_in(specifier);
}

/* Such a file needs no settings, and without those the daemon need not bundle it. */
static bool stands_alone(const Place *file, GBytes *code)
{
    bool imports_files = false;

    if (!HAS_EXTENSION(file->name, JAVASCRIPT_EXTENSIONS))
        return false;
    imports_scan(code, note_file, &imports_files);
    return !imports_files;
}

/* esbuild reads no tsconfig.json among packages. */
static void scan(Selection *selection, const Place *file)
{
    g_autoptr(Place) folder = place_parent(file);
    g_autoptr(Place) package = NULL;
    g_auto(Tsconfig) tsconfig = place_depth(file) ? (Tsconfig){0} : tsconfig_add(selection, folder);
    Importer importer = {selection, folder, &tsconfig};

    selection_add_nearest(selection, folder, "package.json", &package);
    if (HAS_EXTENSION(file->name, ".jsx", ".tsx"))
        add_jsx_runtime(&importer, tsconfig.jsx_import_source ?: "react");
    imports_scan(g_tree_lookup(selection->files, file->name), visit, &importer);
}

bool walk_imports(Selection *selection, GError **error)
{
    for (Place *file; (file = selection_next(selection)); place_free(file))
        if (g_tree_nnodes(selection->files) > 1 ||
            !stands_alone(file, g_tree_lookup(selection->files, file->name)))
            scan(selection, file);
    if (!selection->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&selection->failure));
    return false;
}
