#include "cli/process.h"

#include "cli/terminal.h"

enum {
    /* An exiting client sends these requests, so they must not delay it for long. */
    TIMEOUT_MS = 15 * 1000
};

static bool post(Client *client, const char *sandbox, const char *pid, const char *action,
                 json_object *body, GError **error)
{
    Request request = {
        .method = "POST",
        .route = {"sandboxes", sandbox, "processes", pid, action},
        .json = body,
        .timeout_ms = TIMEOUT_MS,
    };

    return client_tell(client, &request, error);
}

bool process_signal(Client *client, const char *sandbox, const char *pid, int signal,
                    GError **error)
{
    auto_json json_object *body = json_object_new_object();

    message_set_int(body, "signal", signal);
    return post(client, sandbox, pid, "signal", body, error);
}

bool process_resize(Client *client, const char *sandbox, const char *pid, GError **error)
{
    auto_json json_object *size = terminal_size();

    return post(client, sandbox, pid, "resize", size, error);
}
