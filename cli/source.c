#include "cli/source.h"

#include "cli/table.h"
#include "common/errors.h"
#include "common/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_SOURCE = 1024 * 1024 * 1024
};

struct Source {
    const char *path;
    GBytes *code;
    mode_t mode;
};

static GBytes *load(const char *path, GError **error)
{
    g_autoptr(GBytes) saved = text_read(path, MAX_SOURCE, error);
    if (!saved)
        return NULL;

    GBytes *code =
        text_normalize_code(g_bytes_get_data(saved, NULL), g_bytes_get_size(saved), error);
    if (!code)
        fail_within(error, "%s", path);
    return code;
}

Source *source_open(const char *path, GError **error)
{
    struct stat status = {0};
    GBytes *code = NULL;

    if (stat(path, &status) < 0 && errno == ENOENT)
        fail(error, ERROR_NOT_FOUND,
             "there is no file %s here: to run a command of the sandbox, write `hutch run -- %s`",
             path, path);
    else if (S_ISDIR(status.st_mode))
        fail(error, ERROR_INVALID,
             "%s is a directory: for a project, use `hutch create`, `hutch cp` and `hutch exec`",
             path);
    else
        code = load(path, error);
    return code ? g_memdup2(&(Source){path, code, status.st_mode}, sizeof(Source)) : NULL;
}

void source_free(Source *source)
{
    g_bytes_unref(source->code);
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
        .activity = "copying",
    };
    g_autoptr(Call) call = call_new(client, &request);
    size_t length;
    const void *code = g_bytes_get_data(source->code, &length);

    return length == 0 || call_send(call, code, length, error) ? call_answer(call, error) : NULL;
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
