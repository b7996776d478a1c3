/* The tools that run code. */
#include "cli/lines.h"
#include "cli/mcp/tool-run.h"
#include "cli/records.h"
#include "common/notice.h"

static json_object *body_with_timeout(const ToolRun *tool_run)
{
    int64_t seconds = message_int(tool_run->arguments, "timeout_seconds", TOOL_DEFAULT_SECONDS);
    json_object *body = json_object_new_object();

    message_set_int(body, "timeout_ms", CLAMP(seconds, 1, 24 * 60 * 60) * 1000);
    return body;
}

static void add_result(ToolRun *tool_run, json_object *result)
{
    const char *png = message_string(result, "png", NULL),
               *jpeg = message_string(result, "jpeg", NULL);

    if (png || jpeg)
        tool_add_image(tool_run, png ? "image/png" : "image/jpeg", png ?: jpeg);
    tool_print(tool_run, "%s\n",
               message_string(result, "markdown", message_string(result, "text", "")));
}

static void add_notices(ToolRun *tool_run, json_object *event)
{
    g_autofree char *text = notices_text(event, &tool_run->is_error);

    if (*text)
        tool_print(tool_run, "%s", text);
}

static bool add_cell_event(json_object *event, void *context, GError **error G_GNUC_UNUSED)
{
    ToolRun *tool_run = context;
    const char *type = message_string(event, "type", "");
    json_object *text = message_member(event, "text", json_type_string);

    if (g_str_equal(type, "result")) {
        add_result(tool_run, event);
    } else if (g_str_equal(type, "exception")) {
        const char *traceback = message_string(event, "traceback", "");

        if (*traceback)
            tool_print(tool_run, "%s\n", traceback);
        else
            tool_print(tool_run, "%s: %s\n", message_string(event, "name", ""),
                       message_string(event, "value", ""));
    } else if (g_str_equal(type, "done")) {
        tool_run->is_error = !g_str_equal(message_string(event, "outcome", ""), "ok");
        if (g_str_equal(message_string(event, "outcome", ""), "timeout"))
            tool_print(tool_run, "[it timed out]");
        add_notices(tool_run, event);
    } else {
        excerpt_add(&tool_run->text, json_object_get_string(text),
                    json_object_get_string_len(text));
    }
    return true;
}

bool run_code(ToolRun *tool_run, GError **error)
{
    auto_json json_object *body = body_with_timeout(tool_run);
    Request request = {
        .method = "POST",
        .route = {"sandboxes", tool_run->sandbox, "code"},
        .json = body,
        .cancel_fd = tool_run->cancel_fd,
    };

    message_set_string(body, "code", message_string(tool_run->arguments, "code", NULL));
    message_set_string(body, "language", message_string(tool_run->arguments, "language", NULL));
    tool_run->is_error = true; /* until the cell says otherwise */
    return lines_receive(tool_run->client, &request, add_cell_event, tool_run, error);
}

static bool add_output(int kind G_GNUC_UNUSED, const void *data, size_t length, void *context,
                       GError **error G_GNUC_UNUSED)
{
    excerpt_add(&((ToolRun *)context)->text, data, length);
    return true;
}

static bool add_command_event(json_object *event, void *context, GError **error)
{
    ToolRun *tool_run = context;
    json_object *report = message_member(event, "error", json_type_object);
    json_object *exit = message_member(event, "exit", json_type_object);

    if (exit) {
        tool_run->is_error = message_int(exit, "code", -1) != 0;
        if (message_string(exit, "cause", NULL))
            tool_print(tool_run, "[killed: %s]", message_string(exit, "cause", NULL));
        else if (message_int(exit, "signal", 0))
            tool_print(tool_run, "[killed by signal %ld]", message_int(exit, "signal", 0));
        else if (tool_run->is_error)
            tool_print(tool_run, "[exit status %ld]", message_int(exit, "code", -1));
        add_notices(tool_run, event);
    }
    return !report || fail_as_reported(error, report);
}

bool run_command(ToolRun *tool_run, GError **error)
{
    const char *words[] = {"sh", "-c", message_string(tool_run->arguments, "command", NULL)};
    auto_json json_object *body = body_with_timeout(tool_run);
    json_object *argv = message_add_array(body, "argv");
    Request request = {
        .method = "POST",
        .route = {"sandboxes", tool_run->sandbox, "exec"},
        .json = body,
        .accept = RECORDS_MEDIA_TYPE,
        .cancel_fd = tool_run->cancel_fd,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        json_object_array_add(argv, json_object_new_string(words[i]));
    message_set_string(body, "cwd", message_string(tool_run->arguments, "cwd", NULL));
    message_set_string(body, "on_disconnect", "kill");
    message_set_bool(body, "spare_orphans", true);

    g_autoptr(RecordReader) reader =
        record_reader_new(&(RecordHandlers){add_output, add_command_event, tool_run});
    g_autoptr(Call) call = call_new(tool_run->client, &request);
    const void *data;
    ssize_t length;

    tool_run->is_error = true; /* until the exit says otherwise */
    while ((length = call_receive(call, &data, error)) > 0)
        if (!record_reader_feed(reader, data, length, error))
            return false;
    return length == 0;
}
