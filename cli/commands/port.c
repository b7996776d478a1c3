/* The commands that reach the servers in a sandbox. */
#include "cli/commands/commands.h"
#include "cli/display.h"
#include "cli/forward.h"
#include "common/errors.h"
#include "common/scope.h"

#include <stdio.h>

static const Option expose_options[] = {
    {"public", 0, NULL, read_flag, "public", "let in anyone who has the URL's host name"},
    {"host", 0, "NAME", read_text, "host", "the Host header that the server gets"},
    {0},
};

static Request port_request(const Invocation *invocation, const char *method, json_object *body)
{
    return (Request){
        .method = method,
        .route = {"sandboxes", invocation->arguments[0], "ports", invocation->arguments[1]},
        .json = body,
    };
}

static bool expose(Invocation *invocation, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = port_request(invocation, "PUT", body);

    options_copy(expose_options, invocation->options, body);
    return command_flag(invocation, "json") ? command_show(invocation, &request, error)
                                            : command_print(invocation, &request, "url", error);
}

static bool unexpose(Invocation *invocation, GError **error)
{
    Request request = port_request(invocation, "DELETE", NULL);

    return client_tell(invocation->client, &request, error);
}

static char *cell_access(json_object *row, const char *member)
{
    return g_strdup(message_bool(row, member, false) ? "public" : "private");
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"PORT", "port", cell_text},
        {"ACCESS", "public", cell_access},
        {"URL", "url", cell_text},
        {0},
    };
    Request request = port_request(invocation, "GET", NULL);

    return command_list(invocation, &request, columns, error);
}

/* PORT alone stands for PORT:PORT. */
static bool read_ports(const char *text, uint16_t *local, uint16_t *remote, GError **error)
{
    g_auto(GStrv) halves = g_strsplit(text, ":", 2);
    guint64 first, second;

    if (!halves[0] || !g_ascii_string_to_unsigned(halves[0], 10, 0, UINT16_MAX, &first, NULL) ||
        !g_ascii_string_to_unsigned(halves[1] ?: halves[0], 10, 1, UINT16_MAX, &second, NULL))
        return fail(error, ERROR_INVALID,
                    "'%s' is not LOCAL:PORT, two ports from 1 to 65535 as in 15432:5432", text);
    *local = first;
    *remote = second;
    return true;
}

static bool check_alive(json_object *sandbox, GError **error)
{
    return !g_str_equal(message_string(sandbox, "state", ""), "ended") ||
           fail(error, ERROR_SANDBOX_ENDED, "the sandbox has ended (%s)",
                message_string(sandbox, "reason", ""));
}

static bool forward(Invocation *invocation, GError **error)
{
    Request request = {.route = {"sandboxes", invocation->arguments[0]}};
    uint16_t local = 0, remote = 0;

    if (!read_ports(invocation->arguments[1], &local, &remote, error))
        return false;

    auto_json json_object *sandbox = client_ask(invocation->client, &request, error);
    auto_fd int listener =
        sandbox && check_alive(sandbox, error) ? forward_listen(&local, error) : -1;
    if (listener < 0)
        return false;
    display_line("127.0.0.1:%u", local);
    fflush(stdout);
    display_notice("forwarding to port %u of the sandbox until Ctrl-C", remote);

    /* The sandbox is named by its id, because a name may pass to another sandbox. */
    g_autofree char *port = g_strdup_printf("%u", remote);
    Destination destination = {invocation->client, message_string(sandbox, "id", ""), port};
    return forward_serve(listener, &destination, error);
}

const Command port_commands[] = {
    {
        .name = "expose",
        .usage = "ID PORT",
        .summary = "print a URL for a web server in the sandbox",
        .details =
            "Unless it is public, the URL holds a token that opens this port and nothing else.",
        .options = {expose_options, listing_options},
        .min_arguments = 2,
        .max_arguments = 2,
        .run = expose,
    },
    {
        .name = "unexpose",
        .usage = "ID PORT",
        .summary = "withdraw a port's URL and its token",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = unexpose,
    },
    {
        .name = "ports",
        .usage = "ID",
        .summary = "list the sandbox's exposed ports",
        .options = {listing_options},
        .min_arguments = 1,
        .max_arguments = 1,
        .run = list,
    },
    {
        .name = "forward",
        .usage = "ID [LOCAL:]PORT",
        .summary = "forward TCP from a port of this machine to one in the sandbox",
        .details =
            "It listens on 127.0.0.1, and prints that address. A LOCAL of 0 takes a free port.",
        .min_arguments = 2,
        .max_arguments = 2,
        .run = forward,
    },
    {0},
};
