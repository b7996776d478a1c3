#include "cli/mcp/tools.h"

#include "cli/mcp/tool-run.h"

typedef struct {
    const char *name;
    json_type type;
    bool required;
    const char *description;
} Parameter;

struct Tool {
    const char *name;
    ToolFunction *run;
    bool only_reads;
    const char *description;
    const Parameter *parameters[5]; /* up to the first NULL */
};

static const Parameter sandbox = {
    "sandbox", json_type_string, false,
    "The id of a fork to work in. Leave it out for the main sandbox."};
static const Parameter seconds = {"timeout_seconds", json_type_int, false,
                                  "Stop it after this long. The default is 120."};
static const Parameter path = {"path", json_type_string, true,
                               "A relative path starts at the home directory."};

static const Parameter code = {"code", json_type_string, true, "The code to run."};
static const Parameter language = {
    "language", json_type_string, false,
    "python (the default), javascript, typescript, bash, r or java."};
static const Parameter command = {"command", json_type_string, true, "A command line for sh."};
static const Parameter cwd = {"cwd", json_type_string, false, "The directory to run it in."};
static const Parameter content = {"content", json_type_string, true, "The file's whole new text."};
static const Parameter offset = {"offset", json_type_int, false, "Skip this many bytes."};
static const Parameter snapshot = {"snapshot", json_type_string, true,
                                   "An id from the snapshot tool."};
static const Parameter fork_id = {"sandbox", json_type_string, true, "The id of a fork."};
static const Parameter port = {"port", json_type_int, true, "The port that the server listens on."};

static const Tool machine_tools[] = {
    {"run_code",
     run_code,
     false,
     "Runs code as a notebook cell: variables and imports last between calls. Returns what it "
     "prints, its last value, and its charts as images.",
     {&code, &language, &seconds, &sandbox}},
    {"run_command",
     run_command,
     false,
     "Runs a shell command, and returns its output and exit status. To leave a server running, "
     "end the line with `>log 2>&1 &`.",
     {&command, &cwd, &seconds, &sandbox}},
    {"read_file",
     read_file,
     true,
     "Returns a file's text, 24 KB at a time. A PNG, JPEG, GIF or WebP file comes as an image.",
     {&path, &offset, &sandbox}},
    {"write_file",
     write_file,
     false,
     "Writes a text file, and makes its directory if need be.",
     {&path, &content, &sandbox}},
    {"list_files", list_files, true, "Lists a directory.", {&path, &sandbox}},
    {"snapshot",
     take_snapshot,
     false,
     "Saves the sandbox's files, variables and processes, and returns an id to roll back to.",
     {&sandbox}},
    {"rollback",
     roll_back,
     false,
     "Puts the sandbox back as it was at a snapshot.",
     {&snapshot, &sandbox}},
    {"fork",
     fork_sandbox,
     false,
     "Makes a running copy of the sandbox, to try something without touching the original. "
     "Returns the copy's id.",
     {&sandbox}},
    {"keep_fork",
     keep_fork,
     false,
     "Merges what a fork has changed in the workspace, if there is one, into the original's. "
     "Without this, those changes stay in the fork. Other files are not merged.",
     {&fork_id}},
    {"remove_fork", remove_sandbox, false, "Ends a fork that is no longer needed.", {&fork_id}},
    {"expose_port",
     expose_port,
     false,
     "Returns a URL at which the user's browser reaches a web server in the sandbox.",
     {&port, &sandbox}},
    {0},
};

static const Parameter isolate_language = {"language", json_type_string, false,
                                           "javascript (the default) or typescript."};

/* Only what works is offered, so that a model does not plan with the rest. */
static const Tool isolate_tools[] = {
    {"run_code",
     run_code,
     false,
     "Runs JavaScript or TypeScript as a notebook cell: variables and imports last between calls, "
     "and `await` works at the top level. Returns what it prints and its last value.",
     {&code, &isolate_language, &seconds}},
    {0},
};

static const Tool *tools_of(const Session *session)
{
    return session_has_isolates(session) ? isolate_tools : machine_tools;
}

const char *tools_instructions(const Session *session)
{
    if (session_has_isolates(session))
        return "This tool works in a private V8 isolate, whose variables last from call to call. "
               "It "
               "has the web's APIs and Node's built-in modules, but no shell and no npm packages. "
               "fetch() reaches only the hosts that the user has allowed. If the user has given it "
               "a workspace, env.WORKSPACE has read(path), write(path, body), list(path) and "
               "remove(path).";
    return "These tools work in a private Linux virtual machine, whose files and variables last "
           "from call to call. It reaches only the hosts that the user has allowed.";
}

static const char *type_name(json_type type)
{
    return type == json_type_int ? "integer" : json_type_to_name(type);
}

static void add_schema(json_object *schema, const Tool *tool)
{
    json_object *properties = message_add_object(schema, "properties");
    json_object *required = message_add_array(schema, "required");

    message_set_string(schema, "type", "object");
    for (const Parameter *const *each = tool->parameters; *each; each++) {
        json_object *property = message_add_object(properties, (*each)->name);

        message_set_string(property, "type", type_name((*each)->type));
        message_set_string(property, "description", (*each)->description);
        if ((*each)->required)
            json_object_array_add(required, json_object_new_string((*each)->name));
    }
}

json_object *tools_describe(const Session *session)
{
    json_object *list = json_object_new_array();

    for (const Tool *tool = tools_of(session); tool->name; tool++) {
        json_object *entry = json_object_new_object();

        message_set_string(entry, "name", tool->name);
        message_set_string(entry, "description", tool->description);
        add_schema(message_add_object(entry, "inputSchema"), tool);
        message_set_bool(message_add_object(entry, "annotations"), "readOnlyHint",
                         tool->only_reads);
        json_object_array_add(list, entry);
    }
    return list;
}

const Tool *tools_find(const Session *session, const char *name)
{
    for (const Tool *tool = tools_of(session); tool->name; tool++)
        if (g_str_equal(tool->name, name))
            return tool;
    return NULL;
}

/* Models write null for what they mean to leave out. */
static bool check_arguments(const Tool *tool, json_object *arguments, GError **error)
{
    int known = 0;

    for (const Parameter *const *each = tool->parameters; *each; each++) {
        json_object *value = NULL;

        known += json_object_object_get_ex(arguments, (*each)->name, &value);
        if (value ? !json_object_is_type(value, (*each)->type) : (*each)->required)
            return fail(error, ERROR_INVALID, "'%s' must be of the type %s", (*each)->name,
                        type_name((*each)->type));
    }
    return !arguments ||
           (json_object_is_type(arguments, json_type_object) &&
            known == json_object_object_length(arguments)) ||
           fail(error, ERROR_INVALID, "there is an argument that %s does not take", tool->name);
}

static json_object *result_of(const ToolRun *tool_run)
{
    g_autofree char *text = excerpt_text(&tool_run->text);
    json_object *result = json_object_new_object(), *part = json_object_new_object();

    message_set_string(part, "type", "text");
    message_set_string(part, "text", *text ? text : "(no output)");
    json_object_array_add(message_add_array(result, "content"), part);
    for (size_t i = 0; i < json_object_array_length(tool_run->images); i++)
        json_object_array_add(json_object_object_get(result, "content"),
                              json_object_get(json_object_array_get_idx(tool_run->images, i)));
    message_set_bool(result, "isError", tool_run->is_error);
    return result;
}

json_object *tool_call(const Tool *tool, Session *session, json_object *arguments, int cancel_fd)
{
    g_autoptr(Client) client = session_connect(session);
    g_autoptr(GError) error = NULL;
    auto_json json_object *images = json_object_new_array();
    ToolRun tool_run = {session, client, .arguments = arguments, .cancel_fd = cancel_fd,
                        .images = images};

    if (!check_arguments(tool, arguments, &error) ||
        !(tool_run.sandbox =
              session_enter(session, client, message_string(arguments, "sandbox", NULL), &error)) ||
        !tool->run(&tool_run, &error)) {
        tool_print(&tool_run, "%s", error->message);
        tool_run.is_error = true;
    }
    g_free(tool_run.sandbox);
    return result_of(&tool_run);
}
