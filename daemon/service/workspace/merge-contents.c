/* The parts of a merge that read file contents, and their size and time limits. */
#include "daemon/service/workspace/merge-digests.h"
#include "daemon/service/workspace/merge-private.h"
#include "daemon/service/workspace/merge-text.h"

enum {
    MAX_READ_BYTES = 1024 * 1024 * 1024, /* of one file */
    MAX_COMPARING_MS = 20 * 1000,        /* for all files, while other writers wait */
};

/* A missing file counts as empty. */
static bool may_read(Merge *merge, const Node *nodes, size_t count)
{
    if (merge->compare_deadline == DEADLINE_NEVER)
        merge->compare_deadline = deadline_after(MAX_COMPARING_MS);
    for (const Node *node = nodes; node < nodes + count; node++)
        if (node->kind > NODE_FILE || node->size > MAX_READ_BYTES)
            return false;
    return deadline_remaining(merge->compare_deadline) != 0;
}

/* An array of GBytes. */
static GPtrArray *read_files(Merge *merge, const Node *nodes, size_t count, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    for (const Node *node = nodes; node < nodes + count; node++) {
        if (node->size > SPACE_CHECK_BYTES &&
            !workspaces_check_room(merge->view->workspace->owner, "", merge->view->author->sandbox,
                                   node->size, error))
            return NULL;

        GBytes *bytes = node->kind == NODE_NONE
                            ? g_bytes_new_static("", 0)
                            : objects_map_blob(merge->view->objects, &node->id, node->size, error);
        if (!bytes)
            return NULL;
        g_ptr_array_add(files, bytes);
    }
    return g_steal_pointer(&files);
}

typedef struct {
    const GPtrArray *pieces;
    guint next;
    size_t offset;
} Joiner;

/* The pieces are split because libgit2 takes lengths as an int. */
static gssize join_pieces(const void **data, void *context, GError **error G_GNUC_UNUSED)
{
    for (Joiner *joiner = context; joiner->next < joiner->pieces->len;
         joiner->next++, joiner->offset = 0) {
        size_t size;
        const char *piece = g_bytes_get_data(joiner->pieces->pdata[joiner->next], &size);
        size_t count = MIN(size - joiner->offset, SPACE_CHECK_BYTES);

        if (count > 0) {
            *data = piece + joiner->offset;
            joiner->offset += count;
            return count;
        }
    }
    return 0;
}

static bool store_pieces(Merge *merge, const GPtrArray *pieces, Node *node, GError **error)
{
    node->size = 0;
    for (guint i = 0; i < pieces->len; i++)
        node->size += g_bytes_get_size(pieces->pdata[i]);
    node->modified_ns = g_get_real_time() * 1000;
    return objects_write_blob(merge->view->objects, node->size, join_pieces,
                              &(Joiner){.pieces = pieces}, &node->id, error);
}

static bool merge_texts(Merge *merge, const Change *change, Node *merged, bool *is_merged,
                        GError **error)
{
    Node sides[] = {change->base, change->incoming, *merged};

    if (!may_read(merge, sides, G_N_ELEMENTS(sides)))
        return true;
    for (const Node *side = sides; side < sides + G_N_ELEMENTS(sides); side++)
        if (side->kind == NODE_FILE && objects_blob_is_binary(merge->view->objects, &side->id))
            return true;

    g_autoptr(GPtrArray) texts = read_files(merge, sides, G_N_ELEMENTS(sides), error);
    if (!texts)
        return false;

    g_autoptr(GPtrArray) pieces = text_merge(&(TextMerge){
        .base = texts->pdata[0],
        .incoming = texts->pdata[1],
        .present = texts->pdata[2],
        .written = text_guess_write_pattern(change->path, merge->commands),
        .is_undo = merge->mode == MERGE_UNDO,
    });
    *is_merged = pieces;
    return !pieces || store_pieces(merge, pieces, merged, error);
}

static bool has_contents_of(const Node *node, const Node *other)
{
    return node->kind == other->kind && git_oid_equal(&node->id, &other->id);
}

/* Undoing a file's creation keeps the lines that others have added to it. */
bool merge_files(Merge *merge, const Change *change, Node present, Node *merged, bool *is_merged,
                 GError **error)
{
    const Node *base = &change->base, *incoming = &change->incoming;
    bool is_file = incoming->kind == NODE_FILE;

    if (!change->has_base || present.kind != NODE_FILE ||
        !(is_file || (incoming->kind == NODE_NONE && merge->mode == MERGE_UNDO)))
        return true;
    *merged = has_contents_of(&present, base) && is_file ? *incoming : present;
    merged->mode = is_file && base->kind == NODE_FILE && incoming->mode != base->mode
                       ? incoming->mode
                       : present.mode;
    *is_merged = is_file && (has_contents_of(incoming, base) || has_contents_of(&present, base));
    return *is_merged || merge_texts(merge, change, merged, is_merged, error);
}

/* Returns false if the node on that side is unknown. */
static bool node_on(Merge *merge, const char *path, Side side, Node *node)
{
    const Change *change = side == SIDE_PRESENT ? NULL : g_tree_lookup(merge->changes, path);

    if (!change) {
        *node = revision_get(merge->revision, path);
        return true;
    }

    bool is_base = side == SIDE_BASE || change->is_unchanged || change->is_denied;
    *node = is_base ? change->base : change->incoming;
    return !is_base || change->has_base;
}

/* Sets *DIGEST if the digest can be computed. */
static bool digest_database(Merge *merge, const char *path, Side side, char **digest,
                            GError **error)
{
    static const char *const endings[] = {"", "-wal", "-journal"};
    Node nodes[G_N_ELEMENTS(endings)];

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *name = g_strconcat(path, endings[i], NULL);

        if (!node_on(merge, name, side, &nodes[i]))
            return true;
    }
    if (nodes[0].kind != NODE_FILE || !may_read(merge, nodes, G_N_ELEMENTS(nodes)))
        return true;

    g_autoptr(GPtrArray) files = read_files(merge, nodes, G_N_ELEMENTS(nodes), error);
    if (files)
        *digest = digest_sqlite(files->pdata[0], files->pdata[1], files->pdata[2]);
    return files;
}

static bool digest_index(Merge *merge, const char *path, Side side, char **digest, GError **error)
{
    Node node;

    if (!node_on(merge, path, side, &node) || !may_read(merge, &node, 1))
        return true;

    g_autoptr(GPtrArray) files = read_files(merge, &node, 1, error);
    if (files)
        *digest = digest_git_index(files->pdata[0]);
    return files;
}

static bool compare_digests(Merge *merge, typeof(digest_index) *digest, const char *path, Side a,
                            Side b, bool *is_same, GError **error)
{
    g_autofree char *first = NULL, *second = NULL;

    if (!digest(merge, path, a, &first, error) ||
        (first && !digest(merge, path, b, &second, error)))
        return false;
    *is_same = first && second && g_str_equal(first, second);
    return true;
}

/* Whether PATH can be ignored, because it holds no data or the unit's digest covers it. */
static bool is_accounted_for(const Unit *unit, const char *path)
{
    static const char *const in_folders[] = {"index.lock", "lock.mdb", NULL};
    static const char *const endings[] = {"", "-wal", "-shm", "-journal", NULL};

    return unit->is_folder ? g_strv_contains(in_folders, basename(path))
                           : g_strv_contains(endings, path + strlen(unit->path));
}

bool merge_compare_unit(Merge *merge, const Unit *unit, const GPtrArray *members, Side a, Side b,
                        bool *is_same, GError **error)
{
    *is_same = true;
    for (guint i = 0; *is_same && i < members->len; i++) {
        const char *path = ((Change *)members->pdata[i])->path;
        Node first, second;

        if (is_accounted_for(unit, path) ||
            (node_on(merge, path, a, &first) && node_on(merge, path, b, &second) &&
             nodes_alike(&first, &second)))
            continue;
        *is_same = false;
        if (g_str_equal(basename(path), "index") &&
            !compare_digests(merge, digest_index, path, a, b, is_same, error))
            return false;
    }
    return !*is_same || unit->is_folder ||
           compare_digests(merge, digest_database, unit->path, a, b, is_same, error);
}
