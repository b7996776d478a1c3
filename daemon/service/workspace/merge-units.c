/* Detects units: sets of files that are valid only together. */
#include "daemon/service/workspace/merge-private.h"

#include <fnmatch.h>

enum {
    SMALLEST_PAGE = 512
};

static const char *const folder_patterns[] = {"*.git", ".hg", ".jj", ".svn", "appendonlydir"};

/* A folder that has both files of a pair is a database. */
static const char *const folder_markers[][2] = {
    {"CURRENT", "LOCK"}, /* LevelDB and RocksDB */
    {"PG_VERSION", "global"},
    {"ibdata1", "mysql"},
    {"WiredTiger", "WiredTiger.wt"},
    {"data.mdb", "lock.mdb"},
    {"chroma.sqlite3", "chroma.sqlite3"},
};

struct Units {
    Merge *merge;
    Folder *root, *origin;
    GHashTable *by_folder; /* the unit that each folder's contents belong to, or NULL */
    GHashTable *found;     /* by path */
};

static void unit_free(void *argument)
{
    Unit *unit = argument;

    g_strfreev(unit->roots);
    g_free(unit->path);
    g_free(unit);
}

Units *units_new(Merge *merge, Folder *root)
{
    Units units = {
        .merge = merge,
        .root = root,
        .origin =
            folder_open(merge->view->objects, merge->origin ? &merge->origin->root : &(Node){0}),
        .by_folder = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .found = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, unit_free),
    };

    return g_memdup2(&units, sizeof units);
}

void units_free(Units *units)
{
    g_hash_table_unref(units->found);
    g_hash_table_unref(units->by_folder);
    folder_close(units->origin);
    g_free(units);
}

/* Returns the node at PATH on any side, preferring the incoming one. */
static Node look_up(Units *units, const char *path)
{
    const Change *change = g_tree_lookup(units->merge->changes, path);
    Node node = change && !change->is_denied ? change->incoming : (Node){0};

    if (node.kind == NODE_NONE)
        node = folder_get(units->root, path);
    return node.kind == NODE_NONE ? folder_get(units->origin, path) : node;
}

static bool exists(Units *units, const char *start, const char *middle, const char *end)
{
    g_autofree char *path = g_strconcat(start, middle, end, NULL);

    return look_up(units, path).kind != NODE_NONE;
}

static Unit *unit_at(Units *units, const char *path, bool is_folder)
{
    Unit *unit = g_hash_table_lookup(units->found, path);

    if (unit)
        return unit;

    g_autoptr(GStrvBuilder) roots = g_strv_builder_new();
    g_strv_builder_add(roots, path);
    for (size_t i = 0; !is_folder && i < G_N_ELEMENTS(side_suffixes); i++) {
        g_autofree char *side = g_strconcat(path, side_suffixes[i], NULL);

        if (delta_path_is_valid(side) && look_up(units, side).kind != NODE_FOLDER)
            g_strv_builder_add(roots, side);
    }
    unit = g_memdup2(&(Unit){g_strdup(path), g_strv_builder_end(roots), is_folder}, sizeof *unit);
    g_hash_table_insert(units->found, unit->path, unit);
    return unit;
}

static bool is_unit_folder(Units *units, const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(folder_patterns); i++)
        if (fnmatch(folder_patterns[i], basename(path), 0) == 0)
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(folder_markers); i++)
        if (exists(units, path, "/", folder_markers[i][0]) &&
            exists(units, path, "/", folder_markers[i][1]))
            return true;
    return false;
}

static const Unit *find_in_folder(Units *units, const char *path);

static const Unit *find_above(Units *units, const char *path)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *folder = slash ? g_strndup(path, slash - path) : NULL;

    return folder ? find_in_folder(units, folder) : NULL;
}

/* If unit folders are nested, the outermost one is the unit. */
static const Unit *find_in_folder(Units *units, const char *path)
{
    const Unit *unit;

    if (g_hash_table_lookup_extended(units->by_folder, path, NULL, (void **)&unit))
        return unit;
    unit = find_above(units, path);
    if (!unit && is_unit_folder(units, path))
        unit = unit_at(units, path, true);
    g_hash_table_insert(units->by_folder, g_strdup(path), (void *)unit);
    return unit;
}

/* A database is a binary file of whole pages, whatever its name and even if it is encrypted, or an
 * empty file that has side files. A false match is harmless, because a binary file cannot be merged
 * anyway. */
static bool is_database(Units *units, const char *path)
{
    Node node = look_up(units, path);

    if (node.kind != NODE_FILE || node.size % SMALLEST_PAGE)
        return false;
    for (size_t i = 0; node.size == 0 && i < G_N_ELEMENTS(side_suffixes); i++)
        if (exists(units, path, side_suffixes[i], ""))
            return true;
    return node.size > 0 && objects_blob_is_binary(units->merge->view->objects, &node.id);
}

const Unit *units_find(Units *units, const char *path)
{
    if (look_up(units, path).kind == NODE_FOLDER)
        return find_in_folder(units, path);

    const Unit *above = find_above(units, path);
    if (above)
        return above;
    for (size_t i = 0; i < G_N_ELEMENTS(side_suffixes); i++) {
        g_autofree char *stem = g_str_has_suffix(path, side_suffixes[i])
                                    ? g_strndup(path, strlen(path) - strlen(side_suffixes[i]))
                                    : NULL;

        if (stem && *basename(stem) && is_database(units, stem))
            return unit_at(units, stem, false);
    }
    return is_database(units, path) ? unit_at(units, path, false) : NULL;
}
