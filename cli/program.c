#include "cli/program.h"

#include "cli/gather/entry.h"
#include "cli/gather/walk.h"
#include "cli/program-input.h"
#include "common/programs.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

enum {
    /* As JSON, a byte may take six. The API takes a megabyte, with the request's other members. */
    MAX_INLINE_BYTES = 128 * 1024,
    MAX_INLINE_FILES = 200,
};

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

static json_object *describe_bytes(GBytes *content)
{
    g_autofree char *encoded =
        g_base64_encode(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    json_object *file = json_object_new_object();

    message_set_string(file, "base64", encoded);
    return file;
}

static json_object *describe_file(GBytes *content)
{
    size_t length;
    const char *data = g_bytes_get_data(content, &length);

    if (g_utf8_validate_len(data, length, NULL))
        return json_object_new_string_len(data ?: "", length);
    return describe_bytes(content);
}

static void add_inline(json_object *body, GTree *files)
{
    json_object *members = message_add_object(body, "files");

    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node))
        json_object_object_add(members, g_tree_node_key(node),
                               describe_file(g_tree_node_value(node)));
}

static la_ssize_t append(Archive *archive G_GNUC_UNUSED, void *tar, const void *data, size_t length)
{
    g_byte_array_append(tar, data, length);
    return length;
}

/* The same files always make the same archive. Writing to memory does not fail. */
static GBytes *pack(GTree *files)
{
    GByteArray *tar = g_byte_array_new();
    g_autoptr(Archive) archive = archive_write_new();

    archive_write_set_format_gnutar(archive);
    archive_write_open(archive, tar, NULL, append, NULL);
    for (GTreeNode *node = g_tree_node_first(files); node; node = g_tree_node_next(node)) {
        g_autoptr(ArchiveEntry) member = archive_entry_new();
        size_t length;
        const void *data = g_bytes_get_data(g_tree_node_value(node), &length);

        archive_entry_set_pathname(member, g_tree_node_key(node));
        archive_entry_set_mode(member, AE_IFREG | 0644);
        archive_entry_set_size(member, length);
        archive_write_header(archive, member);
        archive_write_data(archive, data, length);
    }
    archive_write_close(archive);
    return g_byte_array_free_to_bytes(tar);
}

static bool add_files(json_object *body, const Selection *selection, const Upload *upload,
                      GError **error)
{
    if (selection->bytes <= MAX_INLINE_BYTES &&
        g_tree_nnodes(selection->files) <= MAX_INLINE_FILES) {
        add_inline(body, selection->files);
        return true;
    }

    g_autoptr(GBytes) tar = pack(selection->files);
    g_autofree char *digest = upload_bytes(upload, tar, error);
    message_set_string(body, "archive", digest);
    return digest != NULL;
}

/* PATH is absolute, and its folder is real. IS_NAMED says that the user has typed it. */
static bool select_entry(Selection *selection, const char *path, bool is_named, char **name,
                         GError **error)
{
    g_autofree char *real = realpath(path, NULL);

    if (!real)
        return fail_errno(error, "cannot read %s", path);
    if (!g_file_test(real, G_FILE_TEST_IS_REGULAR))
        return fail(error, ERROR_INVALID, "%s is not a plain file", path);

    const char *objection =
        is_named && g_str_equal(real, path) ? NULL : project_objection(selection->project, real);
    const char *relative = path_beneath(selection->project->root, real);
    if (objection || !relative)
        return fail(error, ERROR_DENIED, "not sending %s as the main file: %s", real,
                    objection ?: "it lies outside the project");

    *name = g_strdup(relative);
    for (char *at = strrchr(*name, '.'); at && *at && !strchr(at, '/'); at++)
        *at = g_ascii_tolower(*at);
    if (!program_check_entry(*name, error))
        return false;
    selection_add_named(selection, &(Place){real, *name});
    return true;
}

/* Base64 bounds the size, which the escapes of JSON would not. */
static bool add_input(json_object *body, GTree *files, GError **error)
{
    if (isatty(STDIN_FILENO) || !program_input_is_wanted(files))
        return true;

    g_autoptr(GBytes) input = program_input_read(error);
    if (input)
        json_object_object_add(body, "stdin", describe_bytes(input));
    return input != NULL;
}

static bool add_program(json_object *body, const char *path, const Upload *upload, bool has_input,
                        GError **error)
{
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *typed_folder = is_folder ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *folder = realpath(typed_folder, NULL);

    if (!folder || !g_file_test(path, G_FILE_TEST_EXISTS))
        return fail(error, ERROR_NOT_FOUND, "there is no file or folder %s here", path);

    g_autofree char *file = is_folder ? entry_of_folder(folder, error) : g_path_get_basename(path);
    if (!file)
        return false;

    g_autofree char *absolute = g_canonicalize_filename(file, folder), *entry = NULL;
    g_auto(Project) project = project_around(folder);
    g_auto(Selection) selection = selection_new(&project);
    if (!select_entry(&selection, absolute, !is_folder, &entry, error) ||
        !walk_imports(&selection, error))
        return false;
    message_set_string(body, "entry", entry);
    return (!has_input || add_input(body, selection.files, error)) &&
           add_files(body, &selection, upload, error);
}

bool program_add_to(json_object *body, const char *path, const Upload *upload, GError **error)
{
    return add_program(body, path, upload, false, error);
}

bool program_add_with_input(json_object *body, const char *path, const Upload *upload,
                            GError **error)
{
    return add_program(body, path, upload, true, error);
}
