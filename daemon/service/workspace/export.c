/* Exports a workspace as a tar archive of one version, or as a plain git repository. */
#include "common/files.h"
#include "daemon/service/workspace/names.h"
#include "daemon/service/workspace/private.h"
#include "proto/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <poll.h>

enum {
    TREE_ENTRY_BYTES = 28, /* beside the name */
    EXPORT_ALLOWANCE = 64 * 1024 * 1024,
};

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_write_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

/* Carries the sink's GError past the archiver. After an error nothing more is written, so a failed
 * archive has no end marker. */
typedef struct {
    ByteSink sink;
    void *context;
    GError *failure;
} ArchiveSink;

static int write_to_sink(const void *data, size_t length, void *context)
{
    ArchiveSink *output = context;

    return !output->failure && output->sink(data, length, output->context, &output->failure) ? 0
                                                                                             : -EIO;
}

static la_ssize_t write_block(Archive *archive G_GNUC_UNUSED, void *output, const void *data,
                              size_t length)
{
    return write_to_sink(data, length, output) < 0 ? -1 : (la_ssize_t)length;
}

static bool fail_archive(Archive *archive, GError **error)
{
    return fail(error, ERROR_FAILED, "cannot write the archive: %s",
                archive_error_string(archive) ?: "no reason given");
}

static bool write_contents(const void *data, size_t length, void *archive, GError **error)
{
    return archive_write_data(archive, data, length) >= 0 || fail_archive(archive, error);
}

static bool write_entry(View *view, Archive *archive, const char *path, const Node *node,
                        GError **error)
{
    static const unsigned types[] = {
        [NODE_FILE] = AE_IFREG, [NODE_SYMLINK] = AE_IFLNK, [NODE_FOLDER] = AE_IFDIR};
    g_autoptr(ArchiveEntry) entry = archive_entry_new();
    g_autofree char *target = NULL;

    if (node->kind == NODE_SYMLINK && !(target = view_target(view, node, error)))
        return false;
    archive_entry_copy_pathname(entry, path);
    archive_entry_copy_symlink(entry, target);
    archive_entry_set_mode(entry, types[node->kind] | node->mode);
    archive_entry_set_size(entry, node->kind == NODE_FILE ? node->size : 0);
    archive_entry_set_mtime(entry, MAX(node->modified_ns, 0) / (1000 * 1000 * 1000), 0);
    if (archive_write_header(archive, entry) < ARCHIVE_WARN)
        return fail_archive(archive, error);
    return node->kind != NODE_FILE || view_read(view, node, write_contents, archive, error);
}

static bool write_entries(View *view, const GPtrArray *listing, Archive *archive, GError **error)
{
    for (guint i = 0; i < listing->len; i++) {
        const Difference *entry = listing->pdata[i];

        if (!write_entry(view, archive, entry->name, &entry->after, error))
            return false;
    }
    return archive_write_close(archive) == ARCHIVE_OK || fail_archive(archive, error);
}

/* The event is emitted before the first byte, because a caller may hang up and keep what it has
 * received. */
static void emit_exported(View *view, const char *form)
{
    workspace_emit(view->workspace, view->author, "workspace.exported",
                   event_details("as", form, NULL));
}

static bool finish(ArchiveSink *output, GError **error)
{
    if (output->failure)
        g_propagate_error(error, output->failure);
    return !output->failure;
}

bool view_export_files(View *view, const Version *version, ByteSink sink, void *context,
                       GError **error)
{
    g_autoptr(GPtrArray) listing = view_compare(view, NULL, version, "", ANY_DEPTH, error);
    ArchiveSink output = {sink, context, NULL};
    g_autoptr(Archive) archive = archive_write_new();
    g_autoptr(GError) cause = NULL;

    if (!listing)
        return false;
    emit_exported(view, "files");
    archive_write_set_format_gnutar(archive);
    archive_write_set_bytes_per_block(archive, 64 * 1024);
    archive_write_set_bytes_in_last_block(archive, 1);
    archive_write_open(archive, &output, NULL, write_block, NULL);
    if (!write_entries(view, listing, archive, &cause) && !output.failure)
        output.failure = g_steal_pointer(&cause);
    return finish(&output, error);
}

/* The repository that is being made. It shares its blobs with the workspace's. */
typedef struct {
    View *view;
    const char *directory;
    Objects *objects;
    GHashTable *converted; /* each folder's plain git tree, by a hash of its id and path */
    GHashTable *shared;
    int cancel_fd;
    int64_t room, unchecked;
    GError *failure;
} Export;

/* A tenant that is over its quota can still export its history before it prunes. */
static int64_t room_for(Workspace *workspace)
{
    Workspaces *owner = workspace->owner;
    g_autoptr(GError) why = NULL;
    int64_t left = owner->free_space(workspace->tenant, NULL, &why, owner->context);

    return MAX(left, 0) + workspace_stored_bytes(workspace) + EXPORT_ALLOWANCE;
}

/* Accounts for the bytes written, and sets `failure` if the export must stop. */
static void charge(Export *export, int64_t bytes)
{
    struct pollfd caller = {.fd = export->cancel_fd, .events = POLLRDHUP};

    if (export->failure)
        return;
    if (poll(&caller, 1, 0) > 0) {
        fail(&export->failure, ERROR_CANCELLED, "the caller has gone");
    } else if ((export->room -= bytes) < 0) {
        fail(&export->failure, ERROR_QUOTA,
             "there is no room to make a repository of all these versions: prune some, or export "
             "the files of one");
    } else if ((export->unchecked += bytes) >= SPACE_CHECK_BYTES) {
        export->unchecked = 0;
        workspaces_check_room(export->view->workspace->owner, "", NULL, 0, &export->failure);
    }
}

static void add_empty_marker(Export *export, git_treebuilder *builder)
{
    git_oid id;

    if (objects_note(export->objects,
                     git_blob_create_from_buffer(&id, objects_repository(export->objects), "", 0)))
        objects_note(export->objects, git_treebuilder_insert(NULL, builder, EMPTY_FOLDER_MARKER,
                                                             &id, GIT_FILEMODE_BLOB));
}

static git_oid convert(Export *export, const char *path, const Node *folder);

static void add_member(Export *export, git_treebuilder *builder, const char *path, const Node *node)
{
    g_autofree char *name = names_for_git(basename(path), node->kind == NODE_FILE);
    git_oid id = node->kind == NODE_FOLDER ? convert(export, path, node) : node->id;

    if (node->kind != NODE_FOLDER && !export->failure &&
        g_hash_table_add(export->shared, g_memdup2(&id, sizeof id)))
        objects_share(export->view->objects, &id, export->directory, &export->failure);
    objects_note(export->objects,
                 git_treebuilder_insert(NULL, builder, name, &id, node_git_mode(node)));
}

static git_oid convert(Export *export, const char *path, const Node *folder)
{
    g_autofree char *key =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, folder->id.id, sizeof folder->id.id, path, -1);
    const git_oid *known = g_hash_table_lookup(export->converted, key);
    g_autoptr(git_treebuilder) builder = NULL;
    git_oid id = {0};
    int64_t bytes = BLOCK_SIZE;

    if (known ||
        !objects_note(export->objects,
                      git_treebuilder_new(&builder, objects_repository(export->objects), NULL)))
        return known ? *known : id;

    g_autoptr(GPtrArray) members = folder_compare(export->view->objects, &(Node){0}, folder);
    for (guint i = 0; i < members->len && !export->failure; i++) {
        const Difference *member = members->pdata[i];
        g_autofree char *inner = names_join(path, member->name);

        bytes += TREE_ENTRY_BYTES + strlen(member->name);
        if (view_shows(export->view, inner, &member->after))
            add_member(export, builder, inner, &member->after);
    }
    if (*path && git_treebuilder_entrycount(builder) == 0)
        add_empty_marker(export, builder);
    objects_note(export->objects, git_treebuilder_write(&id, builder));
    charge(export, bytes);
    g_hash_table_insert(export->converted, g_steal_pointer(&key), g_memdup2(&id, sizeof id));
    return id;
}

/* A user's text is kept on one line, so that it cannot forge a trailer. */
static void add_line(GString *message, const char *label, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (char *at = valid; *at; at++)
        *at = g_ascii_iscntrl(*at) ? ' ' : *at;
    g_string_append_printf(message, "%s%s\n", label, valid);
}

static char *message_of(const Version *version)
{
    static const char *const trailers[][2] = {
        {"tenant", "Tenant: "}, {"key", "Key: "},   {"sandbox", "Sandbox: "},
        {"task", "Task: "},     {"step", "Step: "},
    };
    json_object *record = version->record;
    GString *message = g_string_new(NULL);

    add_line(message, "", message_string(record, "command", message_string(record, "cause", "")));
    g_string_append_printf(message, "\nVersion: %" PRId64 "\n", version->number);
    for (size_t i = 0; i < G_N_ELEMENTS(trailers); i++)
        if (message_string(record, trailers[i][0], NULL))
            add_line(message, trailers[i][1], message_string(record, trailers[i][0], NULL));
    for (size_t i = 0; record_candidate(record, i); i++) {
        json_object *candidate = record_candidate(record, i);
        g_autofree char *text =
            g_strdup_printf("%s: %s", message_string(candidate, "key", "operator"),
                            message_string(candidate, "command", "(hidden)"));

        add_line(message, "Candidate: ", text);
    }
    return g_string_free(message, FALSE);
}

static bool write_ref(const Export *export, const char *name, const git_oid *id, GError **error)
{
    g_autofree char *path = files_path(export->directory, "refs/%s", name);
    g_autofree char *line = g_strconcat(git_oid_tostr_s(id), "\n", NULL);

    return files_write(path, line, strlen(line), error);
}

/* A version that changed only hidden files is left out. */
static bool write_history(Export *export, GError **error)
{
    View *view = export->view;
    git_oid commit = {0}, last_tree = {0};

    for (int64_t number = view->oldest; number <= view->newest; number++) {
        g_autoptr(Version) version = view_version(view, number, error);

        if (!version)
            return false;

        git_oid tree = convert(export, "", &version->root);
        charge(export, 2 * BLOCK_SIZE);
        if (export->failure) {
            g_propagate_error(error, g_steal_pointer(&export->failure));
            return false;
        }
        if (git_oid_equal(&tree, &last_tree) && rights_least(view->rights) == RIGHT_NONE)
            continue;

        g_autofree char *message = message_of(version);
        g_autofree char *tag = g_strdup_printf("tags/v%" PRId64, number);
        commit = objects_write_commit(
            export->objects, &tree, git_oid_is_zero(&commit) ? NULL : &commit,
            message_string(version->record, "tenant", "operator"), version->time_ms, message);
        last_tree = tree;
        if (!write_ref(export, tag, &commit, error))
            return false;
    }
    return objects_check(view->objects, error) && objects_check(export->objects, error) &&
           (git_oid_is_zero(&commit) || write_ref(export, "heads/main", &commit, error));
}

static bool make_repository(View *view, const char *directory, Objects *objects, int cancel_fd,
                            GError **error)
{
    g_autoptr(GHashTable) converted =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) shared = objects_new_set();
    Export export = {
        view, directory, objects, converted, shared, cancel_fd, .room = room_for(view->workspace)};

    return objects_create_repository(directory, error) && write_history(&export, error);
}

bool view_export_repository(View *view, int cancel_fd, ByteSink sink, void *context, GError **error)
{
    g_autofree char *directory = workspaces_make_scratch(view->workspace->owner, error);
    ArchiveSink output = {sink, context, NULL};
    TreeError problem;

    if (!directory)
        return false;

    g_autoptr(Objects) objects = objects_open(directory);
    g_autofree char *loose = files_path(directory, "objects");
    objects_stage_in(objects, loose);
    emit_exported(view, "repository");
    if (make_repository(view, directory, objects, cancel_fd, &output.failure) &&
        tree_pack(directory, ".", write_to_sink, &output, &problem) < 0 && !output.failure)
        fail(&output.failure, ERROR_FAILED, "%s", problem.message);
    files_remove(directory);
    return finish(&output, error);
}
