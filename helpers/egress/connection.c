#include "helpers/egress/connection.h"

#include "common/scope.h"

#define UPSTREAM_NAME "the upstream"

Connection *connection_new(json_object *spec, const int sockets[SOCKET_COUNT], Proxy *proxy)
{
    Connection connection = {
        .proxy = proxy,
        .spec = spec,
        .origin = {message_string(spec, "host", ""), message_int(spec, "port", 0), false},
        .checks_name = message_bool(spec, "checks_name", true),
        .http_only = message_bool(spec, "http_only", false),
        .tls_only = message_bool(spec, "tls_only", false),
        .asks = message_bool(spec, "asks", false),
        .dials = message_bool(spec, "dials", false),
        .adds_tls = message_bool(spec, "adds_tls", false),
        .to_worker = message_bool(spec, "to_worker", false),
        .certificate = message_string(spec, "certificate", NULL),
        .key = message_string(spec, "key", ""),
        .reports = sockets[SOCKET_REPORTS],
        .questions = sockets[SOCKET_QUESTIONS],
        .guest = peer_new("the guest", sockets[SOCKET_GUEST], sockets[SOCKET_REPORTS]),
        .upstream = peer_new(UPSTREAM_NAME, sockets[SOCKET_UPSTREAM], sockets[SOCKET_REPORTS]),
    };

    connection.http_only |= connection.adds_tls || connection.to_worker;
    return g_memdup2(&connection, sizeof connection);
}

static void report(const Connection *connection, const char *state, const char *detail)
{
    auto_json json_object *message = json_object_new_object();

    message_set_string(message, "is", state);
    message_set_string(message, "detail", detail);
    proxy_message_send(connection->reports, message, NULL);
}

void connection_close(Connection *connection)
{
    if (connection->has_fault && connection->upstream)
        peer_reset(connection->upstream);
    report(connection, "closed", NULL);
    peer_free(connection->guest);
    g_clear_pointer(&connection->upstream, peer_free);
    close_fd_at(&connection->reports);
    close_fd_at(&connection->questions);
    g_clear_pointer(&connection->identity, gnutls_certificate_free_credentials);
    g_clear_error(&connection->upstream_failure);
    json_object_put(connection->spec);
    g_free(connection);
}

void connection_report_fault(Connection *connection, const GError *fault)
{
    bool is_denial = error_is(fault, ERROR_DENIED);

    if (is_denial ? connection->has_denial : connection->has_fault)
        return;

    bool refused = is_denial || error_is(fault, ERROR_INVALID);
    g_autofree char *detail = g_utf8_make_valid(fault->message, -1);
    connection->has_fault = true;
    connection->has_denial |= is_denial;
    report(connection, refused ? "refused" : "broken", detail);
}

void connection_finish_guest(Connection *connection)
{
    if (connection->has_finished_guest || peer_backlog(connection->guest) > 0)
        return;
    connection->has_finished_guest = true;
    report(connection, "finished", NULL);
    peer_finish(connection->guest);
}

static json_object *ask(const Connection *connection, json_object *question,
                        int sockets[SOCKET_COUNT], GError **error)
{
    auto_json json_object *sent = question;
    auto_json json_object *answer =
        proxy_message_send(connection->questions, sent, NULL)
            ? proxy_message_receive(connection->questions, DEADLINE_NEVER, sockets)
            : NULL;

    if (answer && !message_string(answer, "error", NULL))
        return g_steal_pointer(&answer);
    fail(error, ERROR_FAILED, "%s", message_string(answer, "error", "hutchd does not answer"));
    return NULL;
}

json_object *connection_ask(Connection *connection, json_object *question, GError **error)
{
    return ask(connection, question, NULL, error);
}

bool connection_redial(Connection *connection, GError **error)
{
    int sockets[SOCKET_COUNT];

    if (!connection->dials)
        return fail(error, ERROR_FAILED, "cannot connect to %s again", connection->origin.host);

    /* A server that serves one client at a time must be rid of the first connection. */
    g_clear_pointer(&connection->upstream, peer_free);

    json_object *question = json_object_new_object();
    message_set_bool(question, "dial", true);
    message_set_int(question, "beside", connection->other_upstreams);

    auto_json json_object *answer = ask(connection, question, sockets, error);
    if (!answer)
        return false;
    if (sockets[0] < 0)
        return fail(error, ERROR_FAILED, "too many connections");
    connection->upstream = peer_new(UPSTREAM_NAME, sockets[0], connection->reports);
    return true;
}
