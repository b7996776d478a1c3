#include "daemon/service/workspace/objects.h"

#include "common/files.h"
#include "common/scope.h"

#include <fcntl.h>
#include <git2/sys/commit.h>
#include <sys/stat.h>

enum {
    FASTEST_COMPRESSION = 1,
    CHUNK_SIZE = 64 * 1024,
    MAX_CACHED_BYTES = 4 * 1024 * 1024, /* otherwise a history walk caches every object */
    MAX_LOADED_BYTES = 1024 * 1024,
    BINARY_CHECK_BYTES = 8000, /* in which git looks for a zero byte */
    /* Beyond this many files, one syncfs() is faster than an fsync() of each. */
    MAX_SINGLE_SYNCS = 64,
};

struct Objects {
    char *loose, *stage;
    git_odb *database;
    git_repository *repository;
    GError *failure;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_odb_stream, git_odb_stream_free)

/* The host's git configuration is ignored. */
void objects_set_up(void)
{
    git_libgit2_init();
    for (int level = GIT_CONFIG_LEVEL_PROGRAMDATA; level <= GIT_CONFIG_LEVEL_GLOBAL; level++)
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, "");
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_OBJECT_CREATION, 0);
    git_libgit2_opts(GIT_OPT_SET_CACHE_MAX_SIZE, (ssize_t)MAX_CACHED_BYTES);
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
}

static bool fail_git(GError **error)
{
    const git_error *last = git_error_last();
    bool is_full = last && last->klass == GIT_ERROR_OS && errno == ENOSPC;

    return fail(error, is_full ? ERROR_HOST_DISK_FULL : ERROR_FAILED,
                "the workspace's repository failed: %s", last ? last->message : "no reason given");
}

bool objects_create_repository(const char *directory, GError **error)
{
    g_autoptr(git_repository) repository = NULL;
    git_repository_init_options options = {
        .version = GIT_REPOSITORY_INIT_OPTIONS_VERSION,
        .flags = GIT_REPOSITORY_INIT_BARE | GIT_REPOSITORY_INIT_MKDIR,
        .initial_head = "main",
    };

    return git_repository_init_ext(&repository, directory, &options) == 0 || fail_git(error);
}

bool objects_note(Objects *objects, int status)
{
    if (status < 0 && !objects->failure)
        fail_git(&objects->failure);
    return status >= 0;
}

bool objects_check(const Objects *objects, GError **error)
{
    if (objects->failure)
        g_propagate_error(error, g_error_copy(objects->failure));
    return !objects->failure;
}

/* These calls touch no file, so they fail only if memory runs out. */
static void add_backend(Objects *objects, const char *directory, bool is_written)
{
    git_odb_backend *backend;

    if (git_odb_backend_loose(&backend, directory, FASTEST_COMPRESSION, 0, 0, 0) < 0 ||
        (is_written ? git_odb_add_backend : git_odb_add_alternate)(objects->database, backend, 1) <
            0)
        g_error("out of memory");
}

Objects *objects_open(const char *directory)
{
    Objects *objects = g_new0(Objects, 1);

    objects->loose = files_path(directory, "objects");
    if (git_odb_new(&objects->database) < 0 ||
        git_repository_wrap_odb(&objects->repository, objects->database) < 0)
        g_error("out of memory");
    add_backend(objects, objects->loose, false);
    return objects;
}

void objects_close(Objects *objects)
{
    git_repository_free(objects->repository);
    git_odb_free(objects->database);
    if (objects->stage)
        files_remove(objects->stage);
    g_clear_error(&objects->failure);
    g_free(objects->stage);
    g_free(objects->loose);
    g_free(objects);
}

git_repository *objects_repository(Objects *objects)
{
    return objects->repository;
}

void objects_stage_in(Objects *objects, const char *stage)
{
    objects->stage = g_strdup(stage);
    add_backend(objects, stage, true);
}

/* The objects in DIRECTORY, each as "ab/cdef...". */
static GPtrArray *list_loose(const char *directory)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) folders = files_list(directory);

    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = files_path(directory, "%s", *folder);
        g_auto(GStrv) files = strlen(*folder) == 2 ? files_list(path) : NULL;

        for (char **file = files; file && *file; file++)
            g_ptr_array_add(names, files_path(*folder, "%s", *file));
    }
    return names;
}

static int64_t room_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_blocks * 512 : 0;
}

int64_t objects_staged_bytes(const Objects *objects)
{
    g_autoptr(GPtrArray) names = list_loose(objects->stage);
    int64_t bytes = 0;

    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = files_path(objects->stage, "%s", (char *)names->pdata[i]);

        bytes += room_of(path);
    }
    return bytes;
}

/* Syncs each of NAMES in DIRECTORY, truncated to LENGTH bytes, and then DIRECTORY itself. */
static bool sync_all(const char *directory, const GPtrArray *names, int length, GError **error)
{
    auto_fd int fd = files_open(directory, O_RDONLY, error);

    for (guint i = 0; fd >= 0 && names->len <= MAX_SINGLE_SYNCS && i < names->len; i++) {
        g_autofree char *path = files_path(directory, "%.*s", length, (char *)names->pdata[i]);

        if (!files_sync(path, error))
            return false;
    }
    return fd >= 0 && ((names->len <= MAX_SINGLE_SYNCS ? fsync : syncfs)(fd) == 0 ||
                       fail_errno(error, "cannot sync %s", directory));
}

/* FROM is absolute, and NAME is beneath DIRECTORY. An existing object of that name has the same
 * contents. */
static bool link_object(const char *from, const char *directory, const char *name, int64_t *bytes,
                        GError **error)
{
    g_autofree char *folder = files_path(directory, "%.2s", name);
    g_autofree char *to = files_path(directory, "%s", name);

    mkdir(folder, 0755);
    if (link(from, to) < 0)
        return errno == EEXIST || fail_errno(error, "cannot store %s", to);
    *bytes += room_of(to);
    return true;
}

/* An object is synced before it is linked, because whoever finds its name trusts its contents. */
bool objects_publish(Objects *objects, int64_t *bytes, GError **error)
{
    g_autoptr(GPtrArray) names = list_loose(objects->stage);

    if (!objects_check(objects, error) || !sync_all(objects->stage, names, -1, error))
        return false;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *from = files_path(objects->stage, "%s", (char *)names->pdata[i]);

        if (!link_object(from, objects->loose, names->pdata[i], bytes, error))
            return false;
    }
    return sync_all(objects->loose, names, 2, error);
}

bool objects_share(Objects *objects, const git_oid *id, const char *other, GError **error)
{
    char name[GIT_OID_HEXSZ + 2] = {0};

    git_oid_pathfmt(name, id);

    g_autofree char *from = files_path(objects->loose, "%s", name);
    g_autofree char *directory = files_path(other, "objects");
    return link_object(from, directory, name, &(int64_t){0}, error);
}

bool objects_write_blob(Objects *objects, int64_t size, ByteSource source, void *context,
                        git_oid *id, GError **error)
{
    g_autoptr(git_odb_stream) stream = NULL;
    const void *data;
    gssize length;

    if (git_odb_open_wstream(&stream, objects->database, size, GIT_OBJECT_BLOB) < 0)
        return fail_git(error);
    while ((length = source(&data, context, error)) > 0)
        if (git_odb_stream_write(stream, data, length) < 0)
            return fail_git(error);
    return length == 0 && (git_odb_stream_finalize_write(id, stream) == 0 || fail_git(error));
}

bool objects_read_blob(Objects *objects, const git_oid *id, ByteSink sink, void *context,
                       GError **error)
{
    g_autoptr(git_odb_stream) stream = NULL;
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    git_object_t type;
    size_t left;

    if (git_odb_open_rstream(&stream, &left, &type, objects->database, id) < 0)
        return fail_git(error);
    for (int count; left > 0; left -= count) {
        if ((count = git_odb_stream_read(stream, chunk, MIN(left, CHUNK_SIZE))) <= 0)
            return fail_git(error);
        if (!sink(chunk, count, context, error))
            return false;
    }
    return true;
}

static bool append(const void *data, size_t length, void *text, GError **error G_GNUC_UNUSED)
{
    return g_string_append_len(text, data, length);
}

GString *objects_load_blob(Objects *objects, const git_oid *id, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    return objects_read_blob(objects, id, append, text, error) ? g_steal_pointer(&text) : NULL;
}

typedef struct {
    int fd;
    off_t size;
} Spool;

static bool write_spool(const void *data, size_t length, void *context, GError **error)
{
    Spool *spool = context;

    spool->size += length;
    return files_write_at(spool->fd, data, length, spool->size - length, error);
}

GBytes *objects_map_blob(Objects *objects, const git_oid *id, int64_t size, GError **error)
{
    if (size <= MAX_LOADED_BYTES) {
        GString *text = objects_load_blob(objects, id, error);

        return text ? g_string_free_to_bytes(text) : NULL;
    }

    auto_fd int fd = files_open(objects->stage, O_TMPFILE | O_RDWR, error);
    g_autoptr(GMappedFile) file =
        fd >= 0 && objects_read_blob(objects, id, write_spool, &(Spool){fd, 0}, error)
            ? g_mapped_file_new_from_fd(fd, FALSE, error)
            : NULL;
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

bool objects_blob_is_binary(Objects *objects, const git_oid *id)
{
    g_autoptr(git_odb_stream) stream = NULL;
    char head[BINARY_CHECK_BYTES];
    git_object_t type;
    size_t size;

    if (!objects_note(objects, git_odb_open_rstream(&stream, &size, &type, objects->database, id)))
        return false;

    int count = size ? git_odb_stream_read(stream, head, MIN(size, sizeof head)) : 0;
    return objects_note(objects, count) && memchr(head, '\0', count);
}

git_oid objects_write_commit(Objects *objects, const git_oid *tree, const git_oid *parent,
                             const char *author, int64_t time_ms, const char *message)
{
    g_autoptr(git_signature) signature = NULL;
    git_oid id = {0};

    if (objects_note(objects,
                     git_signature_new(&signature, author, "hutch@localhost", time_ms / 1000, 0)))
        objects_note(objects, git_commit_create_from_ids(&id, objects->repository, NULL, signature,
                                                         signature, NULL, message, tree,
                                                         parent ? 1 : 0, &parent));
    return id;
}

static guint hash_id(const void *id)
{
    guint hash;

    memcpy(&hash, id, sizeof hash);
    return hash;
}

GHashTable *objects_new_set(void)
{
    return g_hash_table_new_full(hash_id, (GEqualFunc)git_oid_equal, g_free, NULL);
}

int64_t objects_sweep(const char *directory, GHashTable *kept)
{
    g_autofree char *loose = files_path(directory, "objects");
    g_autoptr(GPtrArray) names = list_loose(loose);
    int64_t bytes = 0;

    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = files_path(loose, "%s", name);
        g_autofree char *digits = g_strdup_printf("%.2s%s", name, name + 3);
        git_oid id;

        if (kept && git_oid_fromstrp(&id, digits) == 0 && !g_hash_table_contains(kept, &id))
            unlink(path);
        bytes += room_of(path);
    }
    return bytes;
}
