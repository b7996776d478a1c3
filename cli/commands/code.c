/* The interpreter: cells of code, and the contexts that keep their variables. */
#include "cli/cell.h"
#include "cli/commands/commands.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/text.h"

#include <unistd.h>

enum {
    MAX_CODE = 1024 * 1024
};

static const Option language_options[] = {
    {"language", 'l', "LANGUAGE", read_text, "language",
     "python, javascript, typescript, bash, r or java (default: python; in an isolate, "
     "javascript)"},
    {0},
};

static const Option cell_options[] = {
    {"context", 0, "CONTEXT", read_text, "context", "run in CONTEXT (default: the language's own)"},
    {"timeout", 0, "DUR", read_duration, "timeout_ms", "interrupt the code after this long"},
    {0},
};

static const Option event_options[] = {
    {"json", 0, NULL, read_flag, "json", "print each event as a line of JSON"},
    {0},
};

static const Option directory_options[] = {
    {"workdir", 'w', "DIR", read_text, "cwd", "start in DIR (default: the user's home)"},
    {0},
};

static bool read_input(GString *code, GError **error)
{
    char buffer[64 * 1024];
    ssize_t count;

    while ((count = transfer_read(STDIN_FILENO, buffer, sizeof buffer)) > 0)
        if (g_string_append_len(code, buffer, count)->len > MAX_CODE)
            return fail(error, ERROR_TOO_LARGE, "the code is longer than %d MB", MAX_CODE >> 20);
    return count == 0 || fail_errno(error, "cannot read standard input");
}

static bool add_code(json_object *body, const char *argument, GError **error)
{
    g_autoptr(GString) code = g_string_new(NULL);

    if (!g_str_equal(argument, "-"))
        g_string_assign(code, argument);
    else if (!read_input(code, error))
        return false;

    g_autoptr(GBytes) plain = text_normalize_code(code->str, code->len, error);
    if (!plain)
        return fail_within(error, "the code");

    size_t length;
    const char *text = g_bytes_get_data(plain, &length) ?: "";
    if (!g_utf8_validate_len(text, length, NULL))
        return fail(error, ERROR_INVALID, "the code is not text in UTF-8");
    json_object_object_add(body, "code", json_object_new_string_len(text, length));
    return true;
}

static bool run(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST", .route = {"sandboxes", invocation->arguments[0], "code"}, .json = body};

    options_copy(language_options, invocation->options, body);
    options_copy(cell_options, invocation->options, body);
    options_copy(environment_options, invocation->options, body);
    if (!add_code(body, invocation->arguments[1], error))
        return false;
    return cell_show(invocation->client, &request, command_flag(invocation, "json"),
                     &invocation->exit_status, error);
}

static bool create(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST",
        .route = {"sandboxes", invocation->arguments[0], "contexts"},
        .json = body,
    };

    options_copy(language_options, invocation->options, body);
    options_copy(directory_options, invocation->options, body);
    return command_print(invocation, &request, "id", error);
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", "id", cell_text},
        {"LANGUAGE", "language", cell_text},
        {"DIRECTORY", "cwd", cell_text},
        {0},
    };
    Request request = {.route = {"sandboxes", invocation->arguments[0], "contexts"}};

    return command_list(invocation, &request, columns, error);
}

static bool restart(Invocation *invocation, GError **error)
{
    char **arguments = invocation->arguments;
    Request request = {
        .method = "POST",
        .route = {"sandboxes", arguments[0], "contexts", arguments[1], "restart"},
    };

    return client_tell(invocation->client, &request, error);
}

static bool remove_one(Invocation *invocation, GError **error)
{
    char **arguments = invocation->arguments;
    Request request = {
        .method = "DELETE",
        .route = {"sandboxes", arguments[0], "contexts", arguments[1]},
    };

    return client_tell(invocation->client, &request, error);
}

const Command code_commands[] = {
    {
        .name = "code",
        .usage = "[OPTIONS] ID CODE",
        .summary = "run code in an interpreter that keeps its variables",
        .details = "Prints the output and the last value. Pictures are saved in the temporary "
                   "directory, and\ntheir paths printed. A CODE of - is read from standard input.\n"
                   "Exits with 1 after an exception, and with 124 after a time-out.",
        .options = {language_options, cell_options, environment_options, event_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = run,
    },
    {
        .name = "context create",
        .usage = "[OPTIONS] ID",
        .summary = "start another interpreter, and print its id",
        .options = {language_options, directory_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = create,
    },
    {
        .name = "context ls",
        .usage = "ID",
        .summary = "list a sandbox's interpreters",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list,
    },
    {
        .name = "context restart",
        .usage = "ID CONTEXT",
        .summary = "restart an interpreter, without its variables",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = restart,
    },
    {
        .name = "context rm",
        .usage = "ID CONTEXT",
        .summary = "end an interpreter",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = remove_one,
    },
    {0},
};
