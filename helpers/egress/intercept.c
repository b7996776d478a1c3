/*
 * The calling thread carries requests and a second thread replies, so that both can stream at once.
 * Only the second writes to the guest. A request waits until the reply before it is complete.
 *
 * hutchd is asked about every request. So a value that was rotated or removed is not used again,
 * however long the connection lasts.
 */
#include "helpers/egress/intercept.h"

#include "helpers/egress/reply.h"
#include "helpers/egress/request.h"

#include <sys/socket.h>

enum {
    /* Past this a connection ends, because it must keep masking every value that it has sent. */
    MAX_MASK_BYTES = 256 * 1024
};

typedef enum {
    PHASE_IDLE,
    PHASE_AWAITING_REPLY,
    PHASE_SWITCHED,
    PHASE_OVER,
} Phase;

typedef struct {
    Connection *connection;
    Origin origin;

    GMutex lock;
    GCond changed;
    Phase phase;

    /* The first thread writes these while the phase is idle, and the second reads them later. */
    RequestInfo request;
    Masks *masks; /* of every value that this connection has known */

    GError *refusal; /* under the lock: why the first thread gave up */
} Interception;

/* Nothing follows PHASE_OVER. Returns the phase as it was. */
static Phase enter_phase(Interception *interception, Phase phase)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&interception->lock);
    Phase earlier = interception->phase;

    if (earlier != PHASE_OVER)
        interception->phase = phase;
    g_cond_signal(&interception->changed);
    return earlier;
}

static Phase await_reply(Interception *interception)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&interception->lock);

    while (interception->phase == PHASE_AWAITING_REPLY)
        g_cond_wait(&interception->changed, &interception->lock);
    return interception->phase;
}

/* Replies */

static bool is_awaiting_reply(Interception *interception)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&interception->lock);

    return interception->phase == PHASE_AWAITING_REPLY;
}

static bool relay_frames(Interception *interception, HttpReader *reader, GError **error)
{
    g_auto(Masker) masker = {.masks = interception->masks,
                             .sink = peer_write,
                             .context = &interception->connection->guest,
                             .keeps_length = true};

    enter_phase(interception, PHASE_SWITCHED);
    return http_read_rest(reader, masker_write, &masker, error) && masker_finish(&masker, error);
}

/* An upstream that hangs up between replies is passed on as just that, since clients know to try
 * again then. Returns whether the guest is left at the end of a reply. */
static bool relay_replies(Interception *interception, GError **error)
{
    Connection *connection = interception->connection;
    g_autoptr(HttpReader) reader =
        http_reply_reader(peer_read, &connection->upstream, PROXY_HTTP_LIMITS);

    while (http_reader_wait(reader, NULL) > 0 && is_awaiting_reply(interception)) {
        ReplyOutcome outcome = reply_forward(reader, interception->request, interception->masks,
                                             peer_write, &connection->guest, error);

        if (outcome == REPLY_SWITCHED)
            return relay_frames(interception, reader, error);
        if (outcome == REPLY_SENT)
            enter_phase(interception, PHASE_IDLE);
        else if (outcome != REPLY_INTERIM)
            return outcome != REPLY_CUT;
    }
    return true;
}

static GError *take_refusal(Interception *interception)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&interception->lock);

    return g_steal_pointer(&interception->refusal);
}

static void *run_replies(void *argument)
{
    Interception *interception = argument;
    Connection *connection = interception->connection;
    g_autoptr(GError) cause = NULL;
    bool ended_cleanly = relay_replies(interception, &cause);

    enter_phase(interception, PHASE_OVER);

    g_autoptr(GError) fault = take_refusal(interception);
    if (!fault && cause)
        fail(&fault, ERROR_FAILED, "cannot pass on the reply: %s", cause->message);
    if (!ended_cleanly) {
        connection_abort(connection, fault);
        return NULL;
    }
    if (fault) {
        connection_report_fault(connection, fault);
        reply_refuse(fault, peer_write, &connection->guest);
    }
    connection_finish_guest(connection);
    return NULL;
}

/* Requests */

static json_object *ask_daemon(const Interception *interception, const HttpHead *head,
                               GError **error)
{
    int questions = interception->connection->sockets[SOCKET_QUESTIONS];
    auto_json json_object *question = request_describe(head, &interception->origin);
    auto_json json_object *answer = proxy_message_send(questions, question, NULL)
                                        ? proxy_message_receive(questions, DEADLINE_NEVER, NULL)
                                        : NULL;

    if (message_member(answer, "headers", json_type_object) &&
        message_member(answer, "hidden", json_type_object))
        return g_steal_pointer(&answer);
    fail(error, ERROR_FAILED, "%s", message_string(answer, "error", "hutchd does not answer"));
    return NULL;
}

static bool relay_request(Interception *interception, HttpHead *head, HttpReader *reader,
                          GError **error)
{
    auto_json json_object *answer = request_check(head, &interception->origin, error)
                                        ? ask_daemon(interception, head, error)
                                        : NULL;

    if (!answer)
        return false;
    json_object_object_foreach (json_object_object_get(answer, "hidden"), value, placeholder)
        masks_add(interception->masks, value, json_object_get_string(placeholder));
    if (masks_size(interception->masks) > MAX_MASK_BYTES)
        head->keeps_alive = false;
    interception->request = (RequestInfo){g_str_equal(head->method, "HEAD"), head->is_http_1_0,
                                          request_is_last(head), head->wants_websocket};
    return enter_phase(interception, PHASE_AWAITING_REPLY) == PHASE_OVER ||
           request_forward(head, &interception->origin, json_object_object_get(answer, "headers"),
                           reader, peer_write, &interception->connection->upstream, error);
}

static bool relay_requests(Interception *interception, GError **error)
{
    Connection *connection = interception->connection;
    g_autoptr(HttpReader) reader =
        http_request_reader(peer_read, &connection->guest, PROXY_HTTP_LIMITS);
    gssize length;

    while ((length = http_reader_wait(reader, error)) > 0) {
        Phase phase = await_reply(interception);

        if (phase != PHASE_IDLE)
            return phase == PHASE_OVER ||
                   http_read_rest(reader, peer_write, &connection->upstream, error);

        g_autoptr(HttpHead) head = http_read_head(reader, false, error);
        if (!head || !relay_request(interception, head, reader, error))
            return false;
    }
    return length == 0;
}

/* Makes the second thread stop, and give REFUSAL as the reason. */
static void give_up(Interception *interception, const GError *refusal)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&interception->lock);

    if (interception->phase == PHASE_OVER)
        return;
    interception->refusal = g_error_copy(refusal);
    shutdown(interception->connection->upstream.fd, SHUT_RDWR);
}

/* Closing on bytes that were not read would reset the guest, which could then miss its reply. */
static void run_both_directions(Interception *interception)
{
    Connection *connection = interception->connection;
    GThread *replies = connection_start_thread(connection, run_replies, interception);
    g_autoptr(GError) error = NULL;

    if (!replies)
        return;
    if (relay_requests(interception, &error))
        peer_finish(&connection->upstream);
    else if (!connection->upstream.write_failed)
        give_up(interception, error);
    peer_drain(&connection->guest);
    g_thread_join(replies);
}

/* Sends the cause as an HTTP reply, which the guest's program is likely to show to its user. */
static void refuse_first_request(Connection *connection, const GError *cause)
{
    const void *ignored;

    connection_report_fault(connection, cause);
    if (peer_read(&ignored, &connection->guest, NULL) > 0)
        reply_refuse(cause, peer_write, &connection->guest);
    connection_finish_guest(connection);
    peer_drain(&connection->guest);
}

static bool start_tls(Connection *connection, const char *host)
{
    g_autoptr(GError) error = NULL;

    connection->identity = tls_load_identity(message_string(connection->spec, "certificate", ""),
                                             message_string(connection->spec, "key", ""), &error);
    if (!connection->identity || !tls_accept(&connection->guest, connection->identity, &error))
        connection_abort(connection, error);
    else if (!tls_connect(&connection->upstream, host, connection->trust, &error))
        refuse_first_request(connection, error);
    return !error;
}

void intercept_http(Connection *connection, bool tls)
{
    g_autoptr(Masks) masks = masks_new();
    Interception interception = {
        .connection = connection,
        .origin = {message_string(connection->spec, "host", ""),
                   message_int(connection->spec, "port", 0), tls},
        .masks = masks,
    };

    if (!tls || start_tls(connection, interception.origin.host))
        run_both_directions(&interception);
}
