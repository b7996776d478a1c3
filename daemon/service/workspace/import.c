/* Reads a tar archive into a revision. The archive is never unpacked on the host. */
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/names.h"
#include "daemon/service/workspace/private.h"
#include "daemon/service/workspace/revision.h"
#include "proto/delta.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

enum {
    /* libarchive keeps a header in memory, however long it is. That includes gzip's, and tar's with
     * its sparse map. */
    MAX_HEADER = 4 * 1024 * 1024,
    MAGIC_LENGTH = 4,
};

/* The decompressor and the tar reader are separate, so that the bytes between them can be
 * counted. */
typedef struct {
    Revision *revision;
    ImportOptions how;
    struct archive *decompressor, *archive;
    GByteArray *start; /* read ahead to detect the compression */
    bool has_started;
    int64_t may_read, may_decompress;
    ByteSource source;
    void *context;
    GError *failure;  /* carried past libarchive */
    GHashTable *tree; /* the archive's Nodes, by path */
    char chunk[64 * 1024];
} Import;

static void import_free(Import *import)
{
    archive_read_free(import->archive);
    archive_read_free(import->decompressor);
    g_byte_array_unref(import->start);
    g_hash_table_unref(import->tree);
    g_clear_error(&import->failure);
    revision_free(import->revision);
    g_free(import);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Import, import_free)

/* Returns LENGTH and subtracts it from *LEFT. Fails once *LEFT is used up. */
static la_ssize_t limit_read(Import *import, int64_t *left, la_ssize_t length)
{
    if (*left < 0 && !import->failure)
        fail(&import->failure, ERROR_TOO_LARGE, "the archive has a header of over %d MB",
             MAX_HEADER >> 20);
    *left -= MAX(length, 0);
    return import->failure ? -1 : length;
}

static la_ssize_t read_block(struct archive *archive G_GNUC_UNUSED, void *context,
                             const void **data)
{
    Import *import = context;

    if (import->failure)
        return -1;
    if (import->has_started)
        return limit_read(import, &import->may_read,
                          import->source(data, import->context, &import->failure));
    import->has_started = true;
    *data = import->start->data;
    return import->start->len;
}

static la_ssize_t decompress_block(struct archive *archive G_GNUC_UNUSED, void *context,
                                   const void **data)
{
    Import *import = context;
    size_t length = 0;

    import->may_read = MAX_HEADER;
    if (archive_read_data_block(import->decompressor, data, &length, &(la_int64_t){0}) < ARCHIVE_OK)
        return -1;
    return limit_read(import, &import->may_decompress, length);
}

/* The filter is chosen here because libarchive would also undo nested compression, whose output
 * nothing counts. */
static int filter_for(const uint8_t magic[MAGIC_LENGTH])
{
    if (memcmp(magic, "\x1f\x8b\x08", 3) == 0)
        return ARCHIVE_FILTER_GZIP;
    if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 ||
        ((magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0))
        return ARCHIVE_FILTER_ZSTD;
    return ARCHIVE_FILTER_NONE;
}

static bool open_decompressor(Import *import)
{
    struct archive_entry *entry;

    while (import->start->len < MAGIC_LENGTH) {
        const void *data;
        gssize length = import->source(&data, import->context, &import->failure);

        if (length <= 0)
            return false;
        g_byte_array_append(import->start, data, length);
    }
    archive_read_support_format_raw(import->decompressor);
    return archive_read_append_filter(import->decompressor, filter_for(import->start->data)) ==
               ARCHIVE_OK &&
           archive_read_open(import->decompressor, import, NULL, read_block, NULL) == ARCHIVE_OK &&
           archive_read_next_header(import->decompressor, &entry) == ARCHIVE_OK;
}

static bool fail_reading(Import *import, GError **error)
{
    if (!import->failure)
        return fail(error, ERROR_INVALID, "this is not a complete tar archive: %s",
                    archive_error_string(import->decompressor) ?: archive_error_string(import->archive) ?: "it is truncated");
    g_propagate_error(error, g_error_copy(import->failure));
    return false;
}

static gssize read_contents(const void **data, void *context, GError **error)
{
    Import *import = context;
    la_ssize_t count = archive_read_data(import->archive, import->chunk, sizeof import->chunk);

    *data = import->chunk;
    return count >= 0 || fail_reading(import, error) ? count : -1;
}

static gssize read_text(const void **data, void *context, GError **error G_GNUC_UNUSED)
{
    const char **text = context;
    size_t length = strlen(*text);

    *data = *text;
    *text += length;
    return length;
}

/* Returns "" for an entry that is not part of the workspace. */
static char *path_of(const Import *import, const char *name, GError **error)
{
    g_autofree char *path = names_clean_path(name, error);

    if (!path || !import->how.is_checkout)
        return g_steal_pointer(&path);

    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part; part++) {
        g_autofree char *spelled = *part;

        *part = names_from_git(spelled);
        if (g_str_equal(spelled, ".git") || g_str_equal(spelled, EMPTY_FOLDER_MARKER))
            return g_strdup("");
    }
    return g_strjoinv("/", parts);
}

static bool read_hard_link(Import *import, const char *name, Node *node, GError **error)
{
    g_autofree char *path = path_of(import, name, error);
    const Node *linked = path ? g_hash_table_lookup(import->tree, path) : NULL;

    if (linked && linked->kind != NODE_FOLDER) {
        *node = *linked;
        return true;
    }
    return path && fail(error, ERROR_INVALID,
                        "it links to %s, which is not an earlier file of the archive", path);
}

static bool read_symlink(Import *import, const char *target, Node *node, GError **error)
{
    *node = node_new(NODE_SYMLINK);
    node->size = strlen(target);
    if (node->size == 0 || node->size > DELTA_MAX_TARGET)
        return fail(error, ERROR_INVALID, "a symlink's target has 1 to %d bytes", DELTA_MAX_TARGET);
    return revision_store(import->revision, node, read_text, &target, error);
}

/* Leaves NODE empty for what a workspace does not keep, such as a pipe. */
static bool read_node(Import *import, struct archive_entry *entry, Node *node, GError **error)
{
    mode_t type = archive_entry_filetype(entry);

    if (archive_entry_hardlink(entry))
        return read_hard_link(import, archive_entry_hardlink(entry), node, error);
    if (type == AE_IFLNK)
        return read_symlink(import, archive_entry_symlink(entry) ?: "", node, error);
    if (type != AE_IFREG && type != AE_IFDIR)
        return true;

    *node = node_new(type == AE_IFDIR ? NODE_FOLDER : NODE_FILE);
    node->mode = archive_entry_perm(entry) & ACCESSPERMS;
    node->modified_ns = CLAMP(archive_entry_mtime(entry), 0, UINT32_MAX) * 1000 * 1000 * 1000;
    if (type == AE_IFDIR)
        return true;
    node->size = MAX(archive_entry_size(entry), 0);
    return revision_store(import->revision, node, read_contents, import, error);
}

static bool read_entry(Import *import, struct archive_entry *entry, GError **error)
{
    g_autofree char *path = path_of(import, archive_entry_pathname(entry) ?: "", error);
    Node node = {0};

    if (!path || !revision_expect(import->revision, path, error))
        return false;
    if (*path && !read_node(import, entry, &node, error))
        return fail_within(error, "cannot import %s", path);
    if (node.kind != NODE_NONE)
        g_hash_table_insert(import->tree, g_steal_pointer(&path), g_memdup2(&node, sizeof node));
    return true;
}

static int read_header(Import *import, struct archive_entry **entry)
{
    import->may_decompress = MAX_HEADER;

    int status = archive_read_next_header(import->archive, entry);
    import->may_decompress = INT64_MAX;
    return import->failure ? ARCHIVE_FATAL : status;
}

/* libarchive treats a truncation between two entries as the end. A real end has a marker, which it
 * consumes. */
static bool read_archive(Import *import, GError **error)
{
    struct archive *archive = import->archive;
    struct archive_entry *entry;
    int status;

    archive_read_support_format_tar(archive);
    import->may_read = import->may_decompress = MAX_HEADER;
    if (!open_decompressor(import) ||
        archive_read_open(archive, import, NULL, decompress_block, NULL) != ARCHIVE_OK)
        return fail_reading(import, error);
    while ((status = read_header(import, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN) {
        if (!read_entry(import, entry, error))
            return false;
        if (archive_read_data_skip(archive) != ARCHIVE_OK)
            return fail_reading(import, error);
    }
    return (status == ARCHIVE_EOF &&
            archive_filter_bytes(archive, 0) != archive_read_header_position(archive)) ||
           fail_reading(import, error);
}

/* A folder that the archive only implies is removed with its other contents, and then created
 * again. */
static GPtrArray *plan(Import *import, const Version *newest, GError **error)
{
    g_autoptr(GPtrArray) present = view_compare(revision_view(import->revision), NULL, newest, "",
                                                import->how.deletes ? ANY_DEPTH : 0, error);
    GPtrArray *steps = present ? differences_new() : NULL;
    GHashTableIter next;
    const char *path;
    const Node *node;

    if (!present)
        return NULL;
    for (guint i = 0; i < present->len; i++) {
        const Difference *entry = present->pdata[i];

        if (!g_hash_table_contains(import->tree, entry->name))
            differences_add(steps, entry->name, entry->after, (Node){0});
    }
    g_hash_table_iter_init(&next, import->tree);
    while (g_hash_table_iter_next(&next, (void **)&path, (void **)&node))
        differences_add(steps, path, (Node){0}, *node);
    differences_sort(steps);
    return steps;
}

int64_t workspace_import(Workspace *workspace, const Author *author, ImportOptions how,
                         ByteSource source, void *context, GError **error)
{
    g_autoptr(Import) import = g_new0(Import, 1);

    import->revision = revision_new(workspace, author);
    import->how = how;
    import->decompressor = archive_read_new();
    import->archive = archive_read_new();
    import->start = g_byte_array_new();
    import->source = source;
    import->context = context;
    import->tree = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    if (rights_most(revision_view(import->revision)->rights) != RIGHT_WRITE &&
        !revision_check_right(import->revision, "", error))
        return -1;

    const Version *newest =
        read_archive(import, error) ? revision_begin(import->revision, error) : NULL;
    g_autoptr(GPtrArray) steps = newest ? plan(import, newest, error) : NULL;
    if (!steps || !revision_apply(import->revision, steps, error))
        return -1;
    return revision_commit(import->revision, "import", error);
}
