#include "daemon/service/network/proxy-connection.h"

#include "common/scope.h"

#include <sys/socket.h>

/* What the connection shares with the thread that answers hutch-egress's questions about it. */
typedef struct {
    int questions;
    Interceptor interceptor;

    GMutex lock; /* held while it dials */
    Dialer dialer;
} Responder;

struct ProxyConnection {
    int socket, reports;
    Responder *responder;  /* or NULL */
    bool finished, closed; /* as reported */
    ProxyResult result;
};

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

static void responder_clear(void *box)
{
    Responder *responder = box;

    close_fd_at(&responder->questions);
    interceptor_clear(&responder->interceptor);
    g_mutex_clear(&responder->lock);
}

static void responder_unref(Responder *responder)
{
    g_atomic_rc_box_release_full(responder, responder_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Responder, responder_unref)

/* Waits for a dial that is under way, and lets no other start. */
static void responder_release(Responder *responder)
{
    g_mutex_lock(&responder->lock);
    responder->dialer.dial = NULL;
    g_mutex_unlock(&responder->lock);
    responder_unref(responder);
}

static bool answer_dial(Responder *responder, unsigned beside)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&responder->lock);
    const Dialer *dialer = &responder->dialer;
    g_autoptr(GError) error = NULL;
    auto_json json_object *answer = json_object_new_object();

    if (!dialer->dial)
        return false;

    auto_fd int upstream = dialer->dial(dialer->context, beside, &error);
    g_clear_pointer(&locked, g_mutex_locker_free);
    message_set_string(answer, "error", upstream < 0 ? error->message : NULL);
    return proxy_message_send(responder->questions, answer, (int[SOCKET_COUNT]){upstream, -1});
}

static bool answer_next(Responder *responder)
{
    const Interceptor *interceptor = &responder->interceptor;
    auto_json json_object *question =
        proxy_message_receive(responder->questions, DEADLINE_NEVER, NULL);

    if (message_bool(question, "dial", false))
        return answer_dial(responder, message_int(question, "beside", 0));

    auto_json json_object *answer = question && interceptor->answer
                                        ? interceptor->answer(interceptor->context, question)
                                        : NULL;
    return answer && proxy_message_send(responder->questions, answer, NULL);
}

/* Runs until hutch-egress hangs up. */
static void *answer_questions(void *argument)
{
    g_autoptr(Responder) responder = argument;

    while (answer_next(responder))
        continue;
    shutdown(responder->questions, SHUT_RDWR);
    return NULL;
}

/* Takes the interceptor's members. *QUESTIONS becomes hutch-egress's end of the socket for
 * questions. */
static Responder *start_responder(const ProxyConnectionSpec *spec, int *questions, GError **error)
{
    g_autoptr(Responder) responder = g_atomic_rc_box_new(Responder);

    *responder =
        (Responder){.questions = -1, .interceptor = *spec->interceptor, .dialer = spec->dialer};
    *spec->interceptor = (Interceptor){0};
    if (!make_pair(SOCK_SEQPACKET, &responder->questions, questions, error))
        return NULL;

    GThread *thread = g_thread_try_new("interceptor", answer_questions,
                                       g_atomic_rc_box_acquire(responder), error);
    if (!thread) {
        responder_unref(responder);
        return NULL;
    }
    g_thread_unref(thread);
    return g_steal_pointer(&responder);
}

/* A connection that is only relayed needs no thread for questions. */
static bool may_dial(const ProxyConnectionSpec *spec)
{
    const Interceptor *interceptor = spec->interceptor;

    return spec->dialer.dial && (spec->checks_name || interceptor->certificate ||
                                 interceptor->answer || spec->upstream != UPSTREAM_AS_GUEST);
}

static json_object *describe(const ProxyConnectionSpec *spec)
{
    const Interceptor *interceptor = spec->interceptor;
    json_object *message = json_object_new_object();

    message_set_string(message, "host", spec->destination->host);
    message_set_int(message, "port", spec->destination->port);
    message_set_bool(message, "checks_name", spec->checks_name);
    message_set_string(message, "certificate", interceptor->certificate);
    message_set_string(message, "key", interceptor->key);
    message_set_bool(message, "http_only", interceptor->http_only);
    message_set_bool(message, "tls_only", interceptor->tls_only);
    message_set_bool(message, "asks", interceptor->answer != NULL);
    message_set_bool(message, "dials", may_dial(spec));
    message_set_bool(message, "adds_tls", spec->upstream == UPSTREAM_TLS);
    message_set_bool(message, "to_worker", spec->upstream == UPSTREAM_WORKER);
    return message;
}

ProxyConnection *proxy_connection_open(ProxySupervisor *supervisor, const ProxyConnectionSpec *spec,
                                       int upstream, GError **error)
{
    int sockets[SOCKET_COUNT] = {-1, upstream, -1, -1};
    auto_fd int guest = -1;
    auto_fd int reports = -1;
    auto_json json_object *message = describe(spec);
    Responder *responder = NULL;

    bool sent = make_pair(SOCK_STREAM | SOCK_NONBLOCK, &guest, &sockets[SOCKET_GUEST], error) &&
                make_pair(SOCK_SEQPACKET, &reports, &sockets[SOCKET_REPORTS], error) &&
                (!(spec->interceptor->answer || may_dial(spec)) ||
                 (responder = start_responder(spec, &sockets[SOCKET_QUESTIONS], error))) &&
                proxy_supervisor_send(supervisor, message, sockets, error);
    proxy_close_sockets(sockets);
    if (!sent) {
        g_clear_pointer(&responder, responder_release);
        return NULL;
    }

    ProxyConnection connection = {
        .socket = steal_fd(&guest), .reports = steal_fd(&reports), .responder = responder};
    return g_memdup2(&connection, sizeof connection);
}

int proxy_connection_socket(const ProxyConnection *connection)
{
    return connection->socket;
}

static void record_fault(ProxyConnection *connection, int kind, const char *detail)
{
    ProxyResult *result = &connection->result;

    if (result->kind != PROXY_DONE && kind != PROXY_REFUSED)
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
    g_clear_pointer(&connection->responder, responder_release);
    return owned->result;
}
