/* The tools that act on a sandbox as a whole. None is cancelled, lest what it makes be lost track
 * of. */
#include "cli/mcp/use.h"
#include "common/notice.h"

static json_object *post(const Use *use, const char *what, json_object *body, GError **error)
{
    Request request = {.method = "POST", .route = {"sandboxes", use->sandbox, what}, .json = body};

    return client_ask(use->client, &request, error);
}

static bool adopt(Use *use, const char *collection, json_object *made)
{
    session_add(use->session, collection, message_string(made, "id", ""));
    use_say(use, "%s", message_string(made, "id", ""));
    return true;
}

bool take_snapshot(Use *use, GError **error)
{
    auto_json json_object *snapshot = post(use, "snapshots", NULL, error);

    return snapshot && adopt(use, "snapshots", snapshot);
}

bool fork_sandbox(Use *use, GError **error)
{
    auto_json json_object *forks = post(use, "fork", NULL, error);

    return forks && adopt(use, "sandboxes", json_object_array_get_idx(forks, 0));
}

static void say_notices(Use *use, json_object *answer)
{
    for (size_t i = 0; notice_at(answer, i); i++)
        use_say(use, "%s", message_string(notice_at(answer, i), "message", ""));
}

bool keep_fork(Use *use, GError **error)
{
    auto_json json_object *kept = post(use, "keep", NULL, error);

    if (kept)
        use_say(use, "kept");
    say_notices(use, kept);
    return kept != NULL;
}

bool roll_back(Use *use, GError **error)
{
    const char *snapshot = message_string(use->arguments, "snapshot", NULL);
    auto_json json_object *body = json_object_new_object();

    if (!session_check_owns(use->session, "snapshots", snapshot, error))
        return false;
    message_set_string(body, "snapshot", snapshot);

    auto_json json_object *sandbox = post(use, "rollback", body, error);
    if (sandbox)
        use_say(use, "rolled back");
    say_notices(use, sandbox);
    return sandbox != NULL;
}

bool remove_sandbox(Use *use, GError **error)
{
    Request request = {.method = "DELETE", .route = {"sandboxes", use->sandbox}};

    if (!client_tell(use->client, &request, error))
        return false;
    use_say(use, "removed");
    return true;
}

bool expose_port(Use *use, GError **error)
{
    g_autofree char *port = g_strdup_printf("%ld", message_int(use->arguments, "port", 0));
    auto_json json_object *body = json_object_new_object();
    Request request = {
        .method = "PUT", .route = {"sandboxes", use->sandbox, "ports", port}, .json = body};
    auto_json json_object *exposure = client_ask(use->client, &request, error);

    if (exposure)
        use_say(use, "%s", message_string(exposure, "url", ""));
    return exposure != NULL;
}
