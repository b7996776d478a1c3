#include "daemon/service/network/proxy-connection.h"

#include "common/scope.h"

#include <sys/socket.h>

struct ProxyConnection {
    int socket, reports;
    bool finished, closed; /* as reported */
    ProxyResult result;
};

/* What the thread has that answers hutch-egress's questions about one connection. */
typedef struct {
    int questions;
    Interceptor interceptor;
} Responder;

void interceptor_clear(Interceptor *interceptor)
{
    if (interceptor->free_context)
        interceptor->free_context(interceptor->context);
    g_free(interceptor->certificate);
    g_free(interceptor->key);
}

static bool make_pair(int type, int *own, int *other, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket pair");
    *own = pair[0];
    *other = pair[1];
    return true;
}

static void responder_free(Responder *responder)
{
    close_fd_at(&responder->questions);
    interceptor_clear(&responder->interceptor);
    g_free(responder);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Responder, responder_free)

/* Runs until hutch-egress hangs up. */
static void *answer_questions(void *argument)
{
    g_autoptr(Responder) responder = argument;
    const Interceptor *interceptor = &responder->interceptor;

    for (;;) {
        auto_json json_object *question =
            proxy_message_receive(responder->questions, DEADLINE_NEVER, NULL);
        auto_json json_object *answer =
            question ? interceptor->answer(interceptor->context, question) : NULL;

        if (!answer || !proxy_message_send(responder->questions, answer, NULL))
            return NULL;
    }
}

/* Takes INTERCEPTOR's members. *QUESTIONS becomes hutch-egress's end of the socket for questions.
 */
static bool start_responder(Interceptor *interceptor, int *questions, GError **error)
{
    g_autoptr(Responder) responder = g_new(Responder, 1);

    *responder = (Responder){.questions = -1, .interceptor = *interceptor};
    *interceptor = (Interceptor){0};
    if (!make_pair(SOCK_SEQPACKET, &responder->questions, questions, error))
        return false;

    GThread *thread = g_thread_try_new("interceptor", answer_questions, responder, error);
    if (thread) {
        g_thread_unref(thread);
        responder = NULL;
    }
    return thread != NULL;
}

static json_object *describe(const ProxyConnectionSpec *spec)
{
    json_object *message = json_object_new_object();

    message_set_string(message, "host", spec->destination->host);
    message_set_int(message, "port", spec->destination->port);
    message_set_bool(message, "checks_name", spec->checks_name);
    message_set_bool(message, "cleartext", spec->interceptor->cleartext);
    message_set_string(message, "certificate", spec->interceptor->certificate);
    message_set_string(message, "key", spec->interceptor->key);
    return message;
}

ProxyConnection *proxy_connection_open(ProxySupervisor *supervisor, const ProxyConnectionSpec *spec,
                                       int upstream, GError **error)
{
    int sockets[SOCKET_COUNT] = {-1, upstream, -1, -1};
    auto_fd int guest = -1;
    auto_fd int reports = -1;
    auto_json json_object *message = describe(spec);

    bool sent = make_pair(SOCK_STREAM | SOCK_NONBLOCK, &guest, &sockets[SOCKET_GUEST], error) &&
                make_pair(SOCK_SEQPACKET, &reports, &sockets[SOCKET_REPORTS], error) &&
                (!spec->interceptor->answer ||
                 start_responder(spec->interceptor, &sockets[SOCKET_QUESTIONS], error)) &&
                proxy_supervisor_send(supervisor, message, sockets, error);
    proxy_close_sockets(sockets);
    if (!sent)
        return NULL;

    ProxyConnection connection = {.socket = steal_fd(&guest), .reports = steal_fd(&reports)};
    return g_memdup2(&connection, sizeof connection);
}

int proxy_connection_socket(const ProxyConnection *connection)
{
    return connection->socket;
}

static void record_fault(ProxyConnection *connection, int kind, const char *detail)
{
    ProxyResult *result = &connection->result;

    if (result->kind != PROXY_DONE)
        return;
    result->kind = kind;
    g_strlcpy(result->detail, detail, sizeof result->detail);
    for (char *at = result->detail; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';
}

static void read_reports(ProxyConnection *connection, Deadline deadline)
{
    while (!connection->closed) {
        auto_json json_object *report = proxy_message_receive(connection->reports, deadline, NULL);
        const char *state = message_string(report, "is", NULL);

        if (!state)
            return;
        if (g_str_equal(state, "finished"))
            connection->finished = true;
        else if (g_str_equal(state, "closed"))
            connection->closed = true;
        else
            record_fault(connection, g_str_equal(state, "refused") ? PROXY_REFUSED : PROXY_BROKEN,
                         message_string(report, "detail", ""));
    }
}

bool proxy_connection_ended_cleanly(ProxyConnection *connection)
{
    read_reports(connection, 0);
    return connection->finished;
}

static bool has_hung_up(int socket)
{
    return recv(socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

/* The reports close first, or hutch-egress could take the cut for the guest's half-close. */
ProxyResult proxy_connection_close(ProxyConnection *connection, Deadline deadline)
{
    g_autofree ProxyConnection *owned = connection;

    read_reports(connection, deadline);
    if (!connection->closed && has_hung_up(connection->reports))
        record_fault(connection, PROXY_BROKEN, "hutch-egress has died");
    else if (!connection->closed)
        record_fault(connection, PROXY_CUT, "");
    shutdown(connection->reports, SHUT_RDWR);
    close(connection->reports);
    close(connection->socket);
    return owned->result;
}
