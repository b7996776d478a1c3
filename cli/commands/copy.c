/*
 * `hutch cp`. Files and directories are sent as archives, which preserve modes, times and links.
 * Plain bytes are sent if one end is a stream, a device or a symlink to write through.
 */
#include "cli/commands/commands.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* The name under which a directory's contents are archived without the directory. */
#define CONTENTS "."

static const Option copy_options[] = {
    {"user", 'u', "USER", read_text, "user", "read or write as USER (default: the template's)"},
    {"recursive", 'r', NULL, read_flag, "recursive", "no effect: directories are always copied"},
    {0},
};

typedef struct {
    Client *client;
    const char *sandbox;
    const char *user;
    const char *local;
    const char *remote;
} Copy;

typedef enum {
    TARGET_REPLACEABLE, /* a plain file, or nothing yet */
    TARGET_DIRECTORY,
    TARGET_SPECIAL, /* to be written to, never replaced */
} TargetKind;

/* A copy is written as NAME in DIRECTORY. */
typedef struct {
    char *directory;
    char *name;
} CopyTarget;

static void copy_target_clear(CopyTarget *destination)
{
    g_free(destination->directory);
    g_free(destination->name);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CopyTarget, copy_target_clear)

/* Only the user's arguments decide this. A guest must not control which paths are written on the
 * host. */
static CopyTarget find_copy_target(const char *source, const char *target, TargetKind kind)
{
    g_autofree char *name = g_path_get_basename(source);

    if (g_strv_contains((const char *[]){".", "..", "/", NULL}, name))
        return (CopyTarget){g_strdup(target), g_strdup(CONTENTS)};
    if (kind == TARGET_DIRECTORY)
        return (CopyTarget){g_strdup(target), g_steal_pointer(&name)};
    return (CopyTarget){g_path_get_dirname(target), g_path_get_basename(target)};
}

static bool is_spelled_as_directory(const char *path)
{
    return g_str_has_suffix(path, "/") || g_str_has_suffix(path, "/.") ||
           g_str_has_suffix(path, "/..");
}

static Request request_for(const Copy *copy, const char *method, const char *resource,
                           const char *path)
{
    return (Request){
        .method = method,
        .route = {"sandboxes", copy->sandbox, resource},
        .query = {{"path", path}, {"user", copy->user}},
        .streamed = g_str_equal(method, "PUT"),
        .activity = "copying",
    };
}

static bool find_remote_kind(const Copy *copy, TargetKind *kind, GError **error)
{
    Request request = request_for(copy, "GET", "stat", copy->remote);
    g_autoptr(GError) failure = NULL;
    auto_json json_object *entry = client_ask(copy->client, &request, &failure);
    const char *type = message_string(entry, "type", "file");

    if (!entry && !error_is(failure, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (is_spelled_as_directory(copy->remote) ||
        g_str_equal(message_string(entry, "target_type", type), "directory"))
        *kind = TARGET_DIRECTORY;
    else
        *kind = g_str_equal(type, "file") ? TARGET_REPLACEABLE : TARGET_SPECIAL;
    return true;
}

static bool send_bytes(const Copy *copy, int fd, const char *name, GError **error)
{
    Request request = request_for(copy, "PUT", "file", copy->remote);

    if (isatty(fd))
        request.activity = NULL;

    g_autoptr(Call) call = call_new(copy->client, &request);
    auto_json json_object *entry = transfer_upload(call, fd, name, error);
    return entry != NULL;
}

static bool send_tree(const Copy *copy, TargetKind kind, GError **error)
{
    g_auto(CopyTarget) destination = find_copy_target(copy->local, copy->remote, kind);
    Request request = request_for(copy, "PUT", "tree", destination.directory);
    g_autoptr(Call) call = call_new(copy->client, &request);
    auto_json json_object *answer =
        transfer_upload_tree(call, copy->local, destination.name, error);

    return answer != NULL;
}

static bool copy_in(const Copy *copy, GError **error)
{
    TargetKind kind;
    struct stat status;

    if (g_str_equal(copy->local, "-"))
        return send_bytes(copy, STDIN_FILENO, "standard input", error);
    if (stat(copy->local, &status) < 0)
        return fail_errno(error, "cannot read %s", copy->local);
    if (!find_remote_kind(copy, &kind, error))
        return false;
    if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && kind != TARGET_SPECIAL))
        return send_tree(copy, kind, error);

    auto_fd int fd = open(copy->local, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", copy->local);
    return send_bytes(copy, fd, copy->local, error);
}

static TargetKind find_local_kind(const char *path)
{
    struct stat status;

    if (g_str_equal(path, "-"))
        return TARGET_SPECIAL;
    if (is_spelled_as_directory(path) || g_file_test(path, G_FILE_TEST_IS_DIR))
        return TARGET_DIRECTORY;
    return lstat(path, &status) < 0 || S_ISREG(status.st_mode) ? TARGET_REPLACEABLE
                                                               : TARGET_SPECIAL;
}

static bool receive_bytes(const Copy *copy, GError **error)
{
    Request request = request_for(copy, "GET", "file", copy->remote);

    if (isatty(STDOUT_FILENO) && g_str_equal(copy->local, "-"))
        request.activity = NULL;

    g_autoptr(Call) call = call_new(copy->client, &request);
    if (!call_await(call, error))
        return false;
    if (g_str_equal(copy->local, "-"))
        return transfer_download(call, STDOUT_FILENO, "standard output", error);

    auto_fd int fd = open(copy->local, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", copy->local);
    return transfer_download(call, fd, copy->local, error);
}

static bool receive_tree(const Copy *copy, TargetKind kind, GError **error)
{
    g_auto(CopyTarget) destination = find_copy_target(copy->remote, copy->local, kind);
    bool only_contents = g_str_equal(destination.name, CONTENTS);
    Request request = request_for(copy, "GET", "tree", copy->remote);

    request.query[2].name = "name";
    request.query[2].value = destination.name;
    g_autoptr(Call) call = call_new(copy->client, &request);
    if (!call_await(call, error))
        return false;
    if ((only_contents || kind == TARGET_DIRECTORY) &&
        g_mkdir_with_parents(destination.directory, 0777) < 0)
        return fail_errno(error, "cannot make the directory %s", destination.directory);
    return transfer_download_tree(call, destination.directory,
                                  only_contents ? NULL : destination.name, error);
}

static bool copy_out(const Copy *copy, GError **error)
{
    TargetKind kind = find_local_kind(copy->local);

    return kind == TARGET_SPECIAL ? receive_bytes(copy, error) : receive_tree(copy, kind, error);
}

/* The colon of ID:PATH, or NULL for a local path. */
static const char *find_colon(const char *argument)
{
    const char *mark = strpbrk(argument, ":/");

    return mark && *mark == ':' ? mark : NULL;
}

static bool copy_files(Invocation *invocation, GError **error)
{
    const char *source = invocation->arguments[0];
    const char *target = invocation->arguments[1];
    bool inward = find_colon(target) != NULL;

    if (inward == (find_colon(source) != NULL))
        return fail(
            error, ERROR_INVALID,
            "exactly one of SRC and DST must be ID:PATH; write a local name with a colon as ./a:b");

    const char *remote = inward ? target : source;
    const char *path = find_colon(remote) + 1;
    g_autofree char *sandbox = g_strndup(remote, path - 1 - remote);
    if (*sandbox == '\0')
        return fail(error, ERROR_INVALID, "'%s' has no ID before its colon", remote);

    Copy copy = {
        .client = invocation->client,
        .sandbox = sandbox,
        .user = message_string(invocation->options, "user", NULL),
        .local = inward ? source : target,
        .remote = g_strv_contains((const char *[]){"", "~", "~/", NULL}, path) ? "." : path,
    };
    return inward ? copy_in(&copy, error) : copy_out(&copy, error);
}

const Command copy_commands[] = {
    {
        .name = "cp",
        .usage = "SRC ID:DST\nID:SRC DST",
        .summary = "copy a file or a directory into or out of a sandbox",
        .details =
            "As with `cp -r`, SRC goes into DST if that is a directory or ends in /, and else\n"
            "becomes DST. SRC/. copies a directory's contents. Paths in a sandbox start at\n"
            "the user's home. A local - is standard input or output.",
        .options = {copy_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = copy_files,
    },
    {0},
};
