/* Starting commands: in a fresh sandbox, in an existing one, and as a shell. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/foreground.h"
#include "cli/program.h"
#include "cli/source.h"
#include "cli/terminal.h"
#include "common/programs.h"

#include <unistd.h>

const Option identity_options[] = {
    {"user", 'u', "USER", read_text, "user", "run as USER (default: the template's)"},
    {"workdir", 'w', "DIR", read_text, "cwd", "start in DIR (default: the user's home)"},
    {0},
};

static const Option tty_options[] = {
    {"tty", 0, NULL, read_flag, "tty", "give the command a terminal"},
    {0},
};

static const Option entrypoint_options[] = {
    {"with-entrypoint", 0, NULL, read_flag, "with_entrypoint",
     "pass COMMAND to the template's ENTRYPOINT"},
    {0},
};

static const Option exec_options[] = {
    {"timeout", 0, "DUR", read_duration, "timeout_ms", "kill the command after this long"},
    {"detach", 'd', NULL, read_flag, "detach", "print its pid and leave it running"},
    {0},
};

static void append_words(json_object *command, char *const *words)
{
    json_object *argv =
        message_member(command, "argv", json_type_array) ?: message_add_array(command, "argv");

    for (; *words; words++)
        json_object_array_add(argv, json_object_new_string(*words));
}

static json_object *new_command(const Invocation *invocation)
{
    json_object *command = json_object_new_object();

    options_copy(identity_options, invocation->options, command);
    options_copy(environment_options, invocation->options, command);
    return command;
}

static RelayMode mode_asked_for(const Invocation *invocation)
{
    return command_flag(invocation, "tty") ? RELAY_PTY : RELAY_PIPES;
}

static json_object *create_for_run(Invocation *invocation, Relay *relay, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "POST", .route = {"sandboxes"}, .json = body, .activity = "starting a sandbox"};

    options_copy(machine_options, invocation->options, body);
    relay_expect_sandbox(relay);
    json_object *sandbox = client_ask(invocation->client, &request, error);
    relay_own_sandbox(relay, message_string(sandbox, "id", NULL));
    return sandbox;
}

static bool uses_entrypoint(const Invocation *invocation)
{
    return !invocation->arguments[0] || command_flag(invocation, "with_entrypoint");
}

/* As in Docker, [""] stands for none. */
static void append_list(json_object *argv, json_object *template, const char *member)
{
    json_object *words = message_member(template, member, json_type_array);

    if (list_length(words) == 1 &&
        json_object_get_string_len(json_object_array_get_idx(words, 0)) == 0)
        return;
    for (size_t i = 0; i < list_length(words); i++)
        json_object_array_add(argv, json_object_get(json_object_array_get_idx(words, i)));
}

/* Begins COMMAND as `docker run` would: with ENTRYPOINT, and with CMD unless there are arguments.
 */
static bool add_entrypoint(Invocation *invocation, json_object *sandbox, json_object *command,
                           GError **error)
{
    const char *name = message_string(sandbox, "template", "");
    Request lookup = {.route = {"templates", message_string(sandbox, "template_version", name)}};
    auto_json json_object *template = client_ask(invocation->client, &lookup, error);
    json_object *argv = message_add_array(command, "argv");

    if (!template)
        return false;
    append_list(argv, template, "entrypoint");
    if (!invocation->arguments[0])
        append_list(argv, template, "cmd");
    if (!message_string(command, "cwd", NULL))
        message_set_string(command, "cwd", message_string(template, "cwd", "/"));
    return list_length(argv) > 0 || invocation->arguments[0] ||
           fail(error, ERROR_INVALID,
                "the template %s has no ENTRYPOINT or CMD: write `hutch run -t %s -- COMMAND`",
                name, name);
}

static bool run_inside(Invocation *invocation, Relay *relay, json_object *sandbox,
                       const Source *source, GError **error)
{
    Foreground foreground = {invocation->client, relay, message_string(sandbox, "id", ""),
                             mode_asked_for(invocation)};
    auto_json json_object *command = new_command(invocation);

    if (source && !source_install(source, invocation->client, sandbox, command, error))
        return false;
    if (uses_entrypoint(invocation) && !add_entrypoint(invocation, sandbox, command, error))
        return false;
    append_words(command, invocation->arguments + (source != NULL));
    message_set_string(command, "on_disconnect", "remove");
    return foreground_run(&foreground, command, &invocation->exit_status, error);
}

/* Only unsaved work changes the exit status. After any other failure, the sandbox still ends at its
 * time-out. */
static void remove_after_run(Invocation *invocation, const char *id)
{
    Request request = {.method = "DELETE", .route = {"sandboxes", id}};
    g_autoptr(GError) error = NULL;

    if (client_tell(invocation->client, &request, &error))
        return;
    fail_within(&error, "could not remove sandbox %s", id);
    display_error(error);
    if (error_is(error, ERROR_UNSAVED))
        invocation->exit_status = error_exit_status(error);
}

static bool check_isolate_can(const Invocation *invocation, GError **error)
{
    static const struct {
        const char *member, *flag;
    } for_machines[] = {
        {"user", "--user"},
        {"cwd", "--workdir"},
        {"tty", "--tty"},
        {"with_entrypoint", "--with-entrypoint"},
    };

    if (invocation->after_dashes || !invocation->arguments[0])
        return fail(
            error, ERROR_UNSUPPORTED,
            "an isolate runs no commands: write `hutch run -t isolate FILE` for JavaScript, "
            "TypeScript or Wasm, or `hutch run -- COMMAND` for a command in a machine");
    for (size_t i = 0; i < G_N_ELEMENTS(for_machines); i++)
        if (json_object_object_get(invocation->options, for_machines[i].member))
            return fail(error, ERROR_UNSUPPORTED,
                        "%s is for machines, such as those of the template base, not for isolates",
                        for_machines[i].flag);
    return true;
}

static bool run_in_isolate(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    json_object *sandbox = message_add_object(body, "sandbox");
    json_object *args = message_add_array(body, "args");
    Upload upload = {invocation->client, .activity = "sending the program"};

    if (!check_isolate_can(invocation, error) ||
        !program_add_with_input(body, invocation->arguments[0], &upload, error))
        return false;
    options_copy(machine_options, invocation->options, sandbox);
    options_copy(environment_options, invocation->options, sandbox);
    for (char *const *word = invocation->arguments + 1; *word; word++)
        json_object_array_add(args, json_object_new_string(*word));

    g_autoptr(Relay) relay = relay_start(invocation->client, error);
    return relay && foreground_run_program(&(Foreground){invocation->client, .relay = relay}, body,
                                           &invocation->exit_status, error);
}

static bool run_in_machine(Invocation *invocation, GError **error)
{
    g_autoptr(Source) source = NULL;

    if (!invocation->arguments[0] && !message_string(invocation->options, "template", NULL) &&
        !message_string(invocation->options, "from", NULL))
        return fail(error, ERROR_INVALID,
                    "too few arguments: write `hutch run [OPTIONS] -- COMMAND...`, `hutch run "
                    "[OPTIONS] FILE [ARG...]` or `hutch run -t TEMPLATE`");
    if (!invocation->after_dashes && !uses_entrypoint(invocation) &&
        !(source = source_open(invocation->arguments[0], error)))
        return false;
    if (source && !source_choose_template(source, invocation->client, invocation->options, error))
        return false;

    g_autoptr(Relay) relay = relay_start(invocation->client, error);
    auto_json json_object *sandbox = relay ? create_for_run(invocation, relay, error) : NULL;
    if (!sandbox)
        return false;

    bool ran = run_inside(invocation, relay, sandbox, source, error);
    if (!error_is(*error, ERROR_UNSAVED))
        remove_after_run(invocation, message_string(sandbox, "id", ""));
    return ran;
}

static bool run(Invocation *invocation, GError **error)
{
    const char *template = message_string(invocation->options, "template", "");

    return (g_str_equal(template, ISOLATE_TEMPLATE) ? run_in_isolate : run_in_machine)(invocation,
                                                                                       error);
}

static bool exec_in_foreground(Invocation *invocation, json_object *command, RelayMode mode,
                               GError **error)
{
    g_autoptr(Relay) relay = relay_start(invocation->client, error);
    Foreground foreground = {invocation->client, relay, invocation->arguments[0], mode};

    message_set_string(command, "on_disconnect", "kill");
    return relay && foreground_run(&foreground, command, &invocation->exit_status, error);
}

static bool exec_detached(Invocation *invocation, json_object *command, GError **error)
{
    Request request = {.method = "POST",
                       .route = {"sandboxes", invocation->arguments[0], "processes"},
                       .json = command};

    if (command_flag(invocation, "tty"))
        json_object_object_add(command, "pty", terminal_size());
    return command_print(invocation, &request, "pid", error);
}

static bool exec(Invocation *invocation, GError **error)
{
    auto_json json_object *command = new_command(invocation);
    int64_t timeout_ms = message_int(invocation->options, "timeout_ms", -1);

    append_words(command, invocation->arguments + 1);
    if (timeout_ms >= 0)
        message_set_int(command, "timeout_ms", timeout_ms);
    if (command_flag(invocation, "detach"))
        return exec_detached(invocation, command, error);
    return exec_in_foreground(invocation, command, mode_asked_for(invocation), error);
}

static bool shell(Invocation *invocation, GError **error)
{
    static char *const best_shell[] = {"/bin/sh", "-c",
                                       "command -v bash >/dev/null && exec bash; exec sh", NULL};
    auto_json json_object *command = new_command(invocation);

    append_words(command, best_shell);
    return exec_in_foreground(invocation, command, isatty(STDIN_FILENO) ? RELAY_SHELL : RELAY_PIPES,
                              error);
}

#define EXIT_STATUSES                                                              \
    "The exit status is the command's own, or: 124 timed out, 125 hutch failed,\n" \
    "126 not runnable, 127 not found, 128 + N ended by signal N."

const Command run_commands[] = {
    {
        .name = "run",
        .usage = "[OPTIONS] -- COMMAND...\n[OPTIONS] FILE [ARG...]\n[OPTIONS] -t TEMPLATE",
        .summary = "run a command or a source file in a fresh sandbox",
        .details =
            "The sandbox is removed afterwards. FILE is copied in and run by its extension.\n"
            "Without -t, a language that base lacks runs in a built-in template that has it.\n"
            "`hutch template inspect NAME` shows a template's extensions.\n"
            "With neither COMMAND nor FILE, the template's ENTRYPOINT and CMD are run.\n\n"
            "With -t isolate, FILE is JavaScript, TypeScript or Wasm, or a project's folder.\n"
            "It is sent with what it imports, and runs in a V8 isolate instead of a "
            "machine.\n\n" EXIT_STATUSES,
        .options = {machine_options, environment_options, identity_options, tty_options,
                    entrypoint_options},
        .max_arguments = ANY_NUMBER,
        .last_own_argument = 1,
        .run = run,
    },
    {
        .name = "exec",
        .usage = "[OPTIONS] ID -- COMMAND...",
        .summary = "run a command in a sandbox",
        .details = EXIT_STATUSES,
        .options = {exec_options, environment_options, identity_options, tty_options},
        .min_arguments = 2,
        .max_arguments = ANY_NUMBER,
        .last_own_argument = 2,
        .run = exec,
    },
    {
        .name = "shell",
        .usage = "[OPTIONS] ID",
        .summary = "open a shell in a sandbox",
        .details = "It is bash if the sandbox has it, else sh. Piped input is run as a script.",
        .options = {environment_options, identity_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = shell,
    },
    {0},
};
