#include "daemon/service/bundle/sources.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    MAX_NAME = 1024,
    MAX_DEPTH = 64,
    /* Each file of an archive also has its headers and its padding. */
    MAX_ARCHIVE_BYTES = PROGRAM_MAX_BYTES + PROGRAM_MAX_FILES * 2048,
};

struct Sources {
    GTree *files; /* GBytes by name. A hash table would let a tenant choose names that collide. */
    size_t bytes;
    char *entry;
};

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

typedef struct gzFile_s GzipFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GzipFile, gzclose)

/* esbuild ignores case within a zip archive. */
static int compare_names(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return g_ascii_strcasecmp(a, b);
}

Sources *sources_new(void)
{
    Sources *sources = g_new0(Sources, 1);

    sources->files = g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_bytes_unref);
    return sources;
}

void sources_free(Sources *sources)
{
    g_tree_unref(sources->files);
    g_free(sources->entry);
    g_free(sources);
}

static const char *without_dot(const char *name)
{
    return g_str_has_prefix(name, "./") ? name + 2 : name;
}

static bool is_plain_name(const char *name)
{
    if (!*name || strlen(name) > MAX_NAME || !g_utf8_validate(name, -1, NULL))
        return false;
    for (const char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at) || *at == '\\')
            return false;

    g_auto(GStrv) parts = g_strsplit(name, "/", 0);
    const char *const *list = (const char *const *)parts;
    return g_strv_length(parts) <= MAX_DEPTH && !g_strv_contains(list, "") &&
           !g_strv_contains(list, ".") && !g_strv_contains(list, "..");
}

bool sources_add(Sources *sources, const char *name, GBytes *content, GError **error)
{
    size_t bytes = sources->bytes + g_bytes_get_size(content);

    name = without_dot(name);
    if (!is_plain_name(name))
        return fail(error, ERROR_INVALID,
                    "'%.200s' cannot name a program's file: use a relative path such as "
                    "src/main.js, without '..'",
                    name);
    if (!program_check_size(sources_count(sources) + 1, bytes, error))
        return false;
    if (sources_find(sources, name))
        return fail(error, ERROR_INVALID,
                    "the program has the file %s twice, counting names that differ only in case",
                    name);
    g_tree_insert(sources->files, g_strdup(name), g_bytes_ref(content));
    sources->bytes = bytes;
    return true;
}

static bool fail_too_large(GError **error)
{
    return program_check_size(0, SIZE_MAX, error);
}

/* libarchive would keep a header of any length in memory, so the whole archive is measured first.
 */
static bool decompress(int fd, GByteArray *tar, GError **error)
{
    struct stat status;
    uint8_t chunk[64 * 1024];
    int count, problem;

    if (fstat(fd, &status) == 0 && status.st_size > MAX_ARCHIVE_BYTES)
        return fail_too_large(error);

    g_autoptr(GzipFile) file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!file)
        return fail_errno(error, "cannot read the archive");
    while ((count = gzread(file, chunk, sizeof chunk)) > 0)
        if (g_byte_array_append(tar, chunk, count)->len > MAX_ARCHIVE_BYTES)
            return fail_too_large(error);
    gzerror(file, &problem);
    return problem == Z_OK || fail(error, ERROR_INVALID, "the archive's gzip data is damaged");
}

static bool fail_reading(Archive *archive, GError **error)
{
    return fail(error, ERROR_INVALID, "this is not a complete tar archive, plain or with gzip: %s",
                archive_error_string(archive) ?: "it is truncated");
}

static bool add_member(Sources *sources, Archive *archive, ArchiveEntry *member, GError **error)
{
    const char *name = archive_entry_pathname(member) ?: "";
    const char *linked = archive_entry_hardlink(member);
    GBytes *earlier = linked ? sources_find(sources, without_dot(linked)) : NULL;
    uint64_t size = archive_entry_size(member);

    if (earlier)
        return sources_add(sources, name, earlier, error);
    if (archive_entry_filetype(member) == AE_IFDIR)
        return true;
    if (linked || archive_entry_filetype(member) != AE_IFREG)
        return fail(error, ERROR_INVALID,
                    "%.200s in the archive is a link or a device: a program has only plain files",
                    name);
    if (size > PROGRAM_MAX_BYTES - sources->bytes)
        return fail_too_large(error);

    void *data = g_malloc(size);
    g_autoptr(GBytes) content = g_bytes_new_take(data, size);
    if (archive_read_data(archive, data, size) != (la_ssize_t)size)
        return fail_reading(archive, error);
    return sources_add(sources, name, content, error);
}

bool sources_add_archive(Sources *sources, int fd, GError **error)
{
    g_autoptr(GByteArray) tar = g_byte_array_new();
    g_autoptr(Archive) archive = archive_read_new();
    ArchiveEntry *member;
    int status;

    if (!decompress(fd, tar, error))
        return false;
    archive_read_support_format_tar(archive);
    if (archive_read_open_memory(archive, tar->data, tar->len) != ARCHIVE_OK)
        return fail_reading(archive, error);
    while ((status = archive_read_next_header(archive, &member)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN)
        if (!add_member(sources, archive, member, error))
            return false;
    return status == ARCHIVE_EOF || fail_reading(archive, error);
}

bool sources_set_entry(Sources *sources, const char *name, GError **error)
{
    if (!name && sources_count(sources) != 1)
        return fail(error, ERROR_INVALID, "`entry` must name the program's main file");
    name = name ? without_dot(name) : g_tree_node_key(g_tree_node_first(sources->files));
    if (!sources_find(sources, name))
        return fail(error, ERROR_INVALID, "the program has no file '%.200s', which is its `entry`",
                    name);
    if (strchr(name, '*'))
        return fail(error, ERROR_INVALID, "the main file's name cannot have a *: rename %s", name);
    g_free(sources->entry);
    sources->entry = g_strdup(name);
    return program_check_entry(name, error);
}

const char *sources_entry(const Sources *sources)
{
    return sources->entry;
}

size_t sources_count(const Sources *sources)
{
    return g_tree_nnodes(sources->files);
}

GBytes *sources_find(const Sources *sources, const char *name)
{
    return g_tree_lookup(sources->files, name);
}

static bool write_member(Archive *zip, const char *name, GBytes *content)
{
    g_autoptr(ArchiveEntry) member = archive_entry_new();
    size_t size;
    const void *data = g_bytes_get_data(content, &size);

    archive_entry_set_pathname(member, name);
    archive_entry_set_mode(member, AE_IFREG | 0644);
    archive_entry_set_size(member, size);
    return archive_write_header(zip, member) >= ARCHIVE_WARN &&
           archive_write_data(zip, data, size) == (la_ssize_t)size;
}

bool sources_write_zip(const Sources *sources, int fd, GError **error)
{
    g_autoptr(Archive) zip = archive_write_new();
    bool ok = archive_write_set_format_zip(zip) == ARCHIVE_OK &&
              archive_write_zip_set_compression_store(zip) == ARCHIVE_OK &&
              archive_write_open_fd(zip, fd) == ARCHIVE_OK;

    for (GTreeNode *node = g_tree_node_first(sources->files); ok && node;
         node = g_tree_node_next(node))
        ok = write_member(zip, g_tree_node_key(node), g_tree_node_value(node));
    return (ok && archive_write_close(zip) == ARCHIVE_OK) ||
           fail(error, ERROR_FAILED, "cannot store the program's files: %s",
                archive_error_string(zip));
}
