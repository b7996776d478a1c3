#include "cli/source.h"

#include "cli/table.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct Source {
    const char *path;
    int fd;
    mode_t mode;
};

Source *source_open(const char *path, GError **error)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 && errno == ENOENT) {
        fail(error, ERROR_NOT_FOUND,
             "there is no file %s here: to run a command of the sandbox, write `hutch run -- %s`",
             path, path);
    } else if (fd < 0 || fstat(fd, &status) < 0) {
        fail_errno(error, "cannot read %s", path);
    } else if (S_ISDIR(status.st_mode)) {
        fail(error, ERROR_INVALID,
             "%s is a directory: for a project, use `hutch create`, `hutch cp` and `hutch exec`",
             path);
    } else {
        Source *source = g_new(Source, 1);

        *source = (Source){path, steal_fd(&fd), status.st_mode};
        return source;
    }
    return NULL;
}

void source_free(Source *source)
{
    close(source->fd);
    g_free(source);
}

static json_object *find_runner(const Source *source, json_object *template, GError **error)
{
    json_object *files = message_member(template, "files", json_type_object);
    const char *dot = strrchr(basename(source->path), '.');
    g_autoptr(GString) known = g_string_new("");

    if (files) {
        json_object_object_foreach (files, extension, runner) {
            if (dot && g_ascii_strcasecmp(extension, dot) == 0)
                return runner;
            g_string_append_printf(known, " %s", extension);
        }
    }
    fail(error, ERROR_INVALID,
         "cannot tell how to run %s: template %s knows the extensions%s. Rename the file, or pipe "
         "it "
         "to `hutch run -- COMMAND`",
         source->path, message_string(template, "name", "?"), known->len ? known->str : " (none)");
    return NULL;
}

static json_object *upload(const Source *source, Client *client, const char *sandbox,
                           const char *user, GError **error)
{
    g_autofree char *path = g_strconcat("./", basename(source->path), NULL);
    Request request = {
        .method = "PUT",
        .route = {"sandboxes", sandbox, "file"},
        .query = {{"path", path}, {"user", user}, {"mode", source->mode & S_IXUSR ? "755" : "644"}},
        .streamed = true,
        .doing = "copying",
    };
    g_autoptr(Call) call = call_new(client, &request);

    return transfer_upload(call, source->fd, source->path, error);
}

bool source_install(const Source *source, Client *client, json_object *sandbox,
                    json_object *command, GError **error)
{
    const char *name = message_string(sandbox, "template", "");
    Request lookup = {.route = {"templates", message_string(sandbox, "template_version", name)}};
    auto_json json_object *template = client_ask(client, &lookup, error);
    json_object *runner = template ? find_runner(source, template, error) : NULL;
    if (!runner)
        return false;

    auto_json json_object *entry = upload(source, client, message_string(sandbox, "id", ""),
                                          message_string(command, "user", NULL), error);
    if (!entry)
        return false;

    json_object *argv = message_add_array(command, "argv");
    for (size_t i = 0; i < list_length(runner); i++)
        json_object_array_add(argv, json_object_get(json_object_array_get_idx(runner, i)));
    json_object_array_add(argv, json_object_new_string(message_string(entry, "path", "")));
    return true;
}
