#include "cli/gather/project.h"

#include "common/programs.h"
#include "common/text.h"

#include <pwd.h>
#include <sys/stat.h>

typedef bool FolderTest(const char *directory);

/* Where package managers and generators keep packages, directly in node_modules. */
static const char *const package_stores[] = {".pnpm", ".store", ".bun", ".deno", ".prisma", NULL};

const char *path_beneath(const char *directory, const char *path)
{
    size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);

    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static bool holds(const char *directory, const char *other)
{
    g_autofree char *real = other ? realpath(other, NULL) : NULL;

    return real && (g_str_equal(directory, real) || path_beneath(directory, real));
}

static int kind_of(const char *directory)
{
    const struct passwd *user = getpwuid(getuid());
    struct stat status;

    if (g_str_equal(directory, "/") || holds(directory, g_getenv("HOME")) ||
        holds(directory, user ? user->pw_dir : NULL))
        return ROOT_HOME;
    return stat(directory, &status) == 0 && status.st_mode & S_ISVTX ? ROOT_PUBLIC : ROOT_OWN;
}

static bool has_file(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static bool is_monorepo(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, "package.json", NULL);
    g_autofree char *text =
        has_file(directory, "package.json") ? text_load(path, MAX_SETTINGS_BYTES, NULL) : NULL;
    auto_json json_object *package = text ? json_tokener_parse(text) : NULL;

    return json_object_object_get(package, "workspaces") ||
           has_file(directory, "pnpm-workspace.yaml");
}

static bool is_package(const char *directory)
{
    return has_file(directory, "package.json") || has_file(directory, "wrangler.toml") ||
           has_file(directory, "wrangler.json") || has_file(directory, "wrangler.jsonc");
}

static bool has_tsconfig(const char *directory)
{
    return has_file(directory, "tsconfig.json") || has_file(directory, "jsconfig.json");
}

/* The search does not leave a hidden folder, or the program's own files would count as hidden. */
static char *nearest(const char *directory, FolderTest *test)
{
    if (kind_of(directory) != ROOT_OWN)
        return NULL;
    if (test(directory))
        return g_strdup(directory);

    g_autofree char *parent = g_path_get_dirname(directory);
    return strrchr(directory, '/')[1] == '.' ? NULL : nearest(parent, test);
}

Project project_around(const char *directory)
{
    char *root = nearest(directory, is_monorepo)    ?: nearest(directory, is_package)
                 ?: nearest(directory, has_tsconfig) ?: g_strdup(directory);

    return (Project){root, kind_of(root)};
}

void project_clear(Project *project)
{
    g_free(project->root);
}

/* PATH from node_modules on, if that lies in the root or in a folder above it, where Node looks. */
static const char *among_packages(const Project *project, const char *path)
{
    for (const char *at = path; (at = strstr(at, "/node_modules/")); at++) {
        size_t length = at - path;

        if (strncmp(path, project->root, length) == 0 && strchr("/", project->root[length]))
            return at + 1;
    }
    return NULL;
}

static bool is_hidden(const char *relative)
{
    g_auto(GStrv) parts = g_strsplit(relative, "/", 0);

    for (size_t i = 0; parts[i]; i++)
        if (*parts[i] == '.' && !(i > 0 && g_str_equal(parts[i - 1], "node_modules") &&
                                  g_strv_contains(package_stores, parts[i])))
            return true;
    return false;
}

const char *project_objection(const Project *project, const char *path)
{
    const char *in_package = among_packages(project, path);
    const char *relative = in_package ?: path_beneath(project->root, path);
    bool is_code = HAS_EXTENSION(path, JAVASCRIPT_EXTENSIONS, COMPILED_EXTENSIONS, WASM_EXTENSION);

    if (!relative)
        return "it lies outside the project, which is the folder with the package.json, or else "
               "that of the main file";
    if (is_hidden(relative))
        return "it is hidden";
    if (!is_code && !HAS_EXTENSION(path, JSON_EXTENSION, TEXT_EXTENSIONS, BINARY_EXTENSION))
        return "an isolate does not import files with that extension";
    if (!in_package && project->kind != ROOT_OWN &&
        (strchr(relative, '/') || (project->kind == ROOT_HOME && !is_code)))
        return "the program has no folder of its own: move it and its files into one";
    return NULL;
}
