/* The tools that act on a whole sandbox. They cannot be cancelled, because the session would lose
 * track of what they create. */
#include "cli/mcp/tool-run.h"
#include "common/notice.h"

static json_object *post(const ToolRun *tool_run, const char *what, json_object *body,
                         GError **error)
{
    Request request = {
        .method = "POST", .route = {"sandboxes", tool_run->sandbox, what}, .json = body};

    return client_ask(tool_run->client, &request, error);
}

static bool adopt(ToolRun *tool_run, const char *collection, json_object *made)
{
    session_add(tool_run->session, collection, message_string(made, "id", ""));
    tool_print(tool_run, "%s", message_string(made, "id", ""));
    return true;
}

bool take_snapshot(ToolRun *tool_run, GError **error)
{
    auto_json json_object *snapshot = post(tool_run, "snapshots", NULL, error);

    return snapshot && adopt(tool_run, "snapshots", snapshot);
}

bool fork_sandbox(ToolRun *tool_run, GError **error)
{
    auto_json json_object *forks = post(tool_run, "fork", NULL, error);

    return forks && adopt(tool_run, "sandboxes", json_object_array_get_idx(forks, 0));
}

static void say_notices(ToolRun *tool_run, json_object *answer)
{
    for (size_t i = 0; notice_at(answer, i); i++)
        tool_print(tool_run, "%s", message_string(notice_at(answer, i), "message", ""));
}

bool keep_fork(ToolRun *tool_run, GError **error)
{
    auto_json json_object *kept = post(tool_run, "keep", NULL, error);

    if (kept)
        tool_print(tool_run, "kept");
    say_notices(tool_run, kept);
    return kept != NULL;
}

bool roll_back(ToolRun *tool_run, GError **error)
{
    const char *snapshot = message_string(tool_run->arguments, "snapshot", NULL);
    auto_json json_object *body = json_object_new_object();

    if (!session_check_owns(tool_run->session, "snapshots", snapshot, error))
        return false;
    message_set_string(body, "snapshot", snapshot);

    auto_json json_object *sandbox = post(tool_run, "rollback", body, error);
    if (sandbox)
        tool_print(tool_run, "rolled back");
    say_notices(tool_run, sandbox);
    return sandbox != NULL;
}

bool remove_sandbox(ToolRun *tool_run, GError **error)
{
    Request request = {.method = "DELETE", .route = {"sandboxes", tool_run->sandbox}};

    if (!client_tell(tool_run->client, &request, error))
        return false;
    tool_print(tool_run, "removed");
    return true;
}

bool expose_port(ToolRun *tool_run, GError **error)
{
    g_autofree char *port = g_strdup_printf("%ld", message_int(tool_run->arguments, "port", 0));
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "PUT", .route = {"sandboxes", tool_run->sandbox, "ports", port}, .json = body};
    auto_json json_object *exposure = client_ask(tool_run->client, &request, error);

    if (exposure)
        tool_print(tool_run, "%s", message_string(exposure, "url", ""));
    return exposure != NULL;
}
