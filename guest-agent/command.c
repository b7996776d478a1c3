#include "guest-agent/command.h"

#include "guest-agent/path.h"
#include "guest-agent/request.h"
#include "guest-agent/trust-stores.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define LONGEST_TIMEOUT_MS (INT64_MAX / 2)

static int out_of_memory(Failure *failure)
{
    return fail_with(failure, -ENOMEM, "cannot prepare the command");
}

static int parse_argv(Command *command, json_object *argv, Failure *failure)
{
    size_t count = argv ? json_object_array_length(argv) : 0;

    if (count == 0)
        return fail(failure, "invalid", "argv is missing or empty");

    const char **slots = calloc(count + 2, sizeof *slots);
    if (!slots)
        return out_of_memory(failure);
    command->argv = slots + 1;
    for (size_t i = 0; i < count; i++)
        if (!(command->argv[i] = request_text(json_object_array_get_idx(argv, i))))
            return fail(failure, "invalid", "argv[%zu] must be a string without zero bytes", i);
    return 0;
}

static bool add_variable(char ***end, const char *name, const char *value)
{
    char *variable;

    if (asprintf(&variable, "%s=%s", name, value) < 0)
        return false;
    *(*end)++ = variable;
    return true;
}

static int add_given_variables(char **end, json_object *given, Failure *failure)
{
    json_object_object_foreach (given, name, value) {
        if (!*name || strchr(name, '='))
            return fail(failure, "invalid", "\"%s\" cannot name an environment variable", name);
        if (!request_text(value))
            return fail(failure, "invalid", "env.%s must be a string without zero bytes", name);
        if (!add_variable(&end, name, request_text(value)))
            return out_of_memory(failure);
    }
    return 0;
}

/* Whether Java needs options depends on the guest's files as they are now. */
static void add_java_options(json_object *given)
{
    auto_free char *options =
        message_string(given, TRUST_VARIABLE, NULL)
            ? trust_stores_java_options(message_string(given, JAVA_OPTIONS_VARIABLE, NULL))
            : NULL;

    message_set_string(given, JAVA_OPTIONS_VARIABLE, options);
}

static int parse_environment(Command *command, json_object *given, Failure *failure)
{
    const Account *account = command->account;
    const char *defaults[][2] = {
        {"PATH", DEFAULT_PATH},    {"HOME", account->home},
        {"USER", account->name},   {"LOGNAME", account->name},
        {"SHELL", account->shell}, {"TERM", command->has_pty ? "xterm-256color" : NULL},
    };
    size_t default_count = sizeof defaults / sizeof *defaults;

    add_java_options(given);

    size_t given_count = given ? json_object_object_length(given) : 0;
    char **end = command->environment = calloc(default_count + given_count + 1, sizeof *end);

    if (!end)
        return out_of_memory(failure);
    for (size_t i = 0; i < default_count; i++)
        if (defaults[i][1] && !message_string(given, defaults[i][0], NULL) &&
            !add_variable(&end, defaults[i][0], defaults[i][1]))
            return out_of_memory(failure);
    command->search_path = message_string(given, "PATH", DEFAULT_PATH);
    return given ? add_given_variables(end, given, failure) : 0;
}

/* A system user's home often does not exist, and that should not stop it from running commands. */
static int parse_cwd(Command *command, json_object *message, Failure *failure)
{
    const char *given = message_string(message, "cwd", NULL);
    const char *home = command->account->home;

    command->cwd = path_resolve(home, given ?: access(home, F_OK) == 0 ? "." : "/");
    if (!command->cwd)
        return out_of_memory(failure);

    /* If this fails, so does entering it, and that is reported. */
    if (message_bool(message, "make_cwd", false) && path_make_parents(command->cwd) == 0)
        mkdir(command->cwd, 0755);
    return 0;
}

int command_parse_window(json_object *message, struct winsize *window, Failure *failure)
{
    int64_t rows = message_int(message, "rows", 24);
    int64_t columns = message_int(message, "cols", 80);

    if (rows < 0 || rows > USHRT_MAX || columns < 0 || columns > USHRT_MAX)
        return fail(failure, "invalid", "rows and cols must be from 0 to %d", USHRT_MAX);
    *window = (struct winsize){.ws_row = rows, .ws_col = columns};
    return 0;
}

int command_parse(Command *command, json_object *message, const Account *account, Failure *failure)
{
    json_object *pty = message_member(message, "pty", json_type_object);

    command->message = message;
    command->account = account;
    command->has_pty = pty;
    command->has_stdin = message_bool(message, "stdin", false);
    command->spares_orphans = message_bool(message, "spare_orphans", false);
    command->timeout_ms = message_int(message, "timeout_ms", 0);
    command->stop_timeout_ms = message_int(message, "stop_timeout_ms", 0);
    if (command->timeout_ms < 0 || command->timeout_ms > LONGEST_TIMEOUT_MS)
        return fail(failure, "invalid", "timeout_ms is out of range");
    return parse_argv(command, message_member(message, "argv", json_type_array), failure)
               ?: parse_environment(command, message_member(message, "env", json_type_object), failure)
               ?: parse_cwd(command, message, failure)
               ?: command_parse_window(pty, &command->window, failure);
}

void command_clear(Command *command)
{
    if (command->argv)
        free(command->argv - 1);
    for (char **variable = command->environment; variable && *variable; variable++)
        free(*variable);
    free(command->environment);
    free(command->cwd);
}
