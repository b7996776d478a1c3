#include "helpers/egress/serve.h"

#include "helpers/egress/hello.h"
#include "helpers/egress/intercept.h"
#include "helpers/egress/opening.h"
#include "helpers/egress/relay.h"
#include "helpers/egress/upstream.h"

static bool fail_not_http(const Connection *connection, const char *what, GError **error)
{
    return fail(error, ERROR_DENIED, "only HTTP may go to port %u of %s, and this is %s",
                connection->origin.port, connection->origin.host, what);
}

static bool fail_as_upstream(Connection *connection, GError **error)
{
    g_propagate_error(error, g_steal_pointer(&connection->upstream_failure));
    return false;
}

/* Clear text, or what is within TLS */

/* The start of a first line passes as it comes, so that no other protocol is kept waiting. *PASSED
 * gets the count of those bytes, which also stay in the guest's queue. */
static bool await_opening(Connection *connection, Opening *opening, size_t *passed, GError **error)
{
    const ByteQueue *received = &connection->guest->received;

    for (;;) {
        *opening = opening_of_client(byte_queue_data(received), received->length,
                                     connection->guest->has_ended);
        if (*opening >= OPENING_HTTP_1)
            return true;
        if (*opening == OPENING_UNKNOWN && !connection->http_only &&
            !connection->upstream_failure) {
            byte_queue_append(&connection->upstream->unsent, byte_queue_data(received) + *passed,
                              received->length - *passed);
            *passed = received->length;
        }
        if (!relay_greeting(connection, received->length, error))
            return false;
    }
}

static bool serve_text(Connection *connection, GError **error)
{
    Peer *guest = connection->guest;
    Opening opening;
    size_t passed = 0;

    if (!await_opening(connection, &opening, &passed, error))
        return false;
    if (opening != OPENING_OTHER) {
        /* The upstream must not act on a part of a request that was never checked. */
        if (passed > 0) {
            peer_reset(connection->upstream);
            upstream_reopen(connection, &connection->upstream_failure);
        }
        return intercept(connection, opening == OPENING_HTTP_2 ? HTTP_2 : HTTP_1, error);
    }
    if (connection->http_only)
        return guest->received.length == 0 ? intercept(connection, HTTP_1, error)
                                           : fail_not_http(connection, "another protocol", error);
    if (connection->upstream_failure)
        return fail_as_upstream(connection, error);
    byte_queue_drop(&guest->received, passed);
    return relay(connection, true, error);
}

/* TLS */

/* The guest gets the upstream's version if it speaks that, so that little needs translating. */
static HttpVersions version_for_guest(const Connection *connection, HttpVersions offered)
{
    bool is_upstreams = !connection->upstream_failure && (offered & HTTP_2) &&
                        tls_agreed_version(connection->upstream) == HTTP_2;

    return is_upstreams || offered == HTTP_2 ? HTTP_2 : HTTP_1;
}

static bool serve_within_tls(Connection *connection, HttpVersions offered, GError **error)
{
    connection->origin.tls = true;
    connection->http_only |=
        offered || connection->asks ||
        (connection->upstream && tls_agreed_version(connection->upstream) != 0);
    connection->identity = tls_load_identity(connection->certificate, connection->key, error);
    if (!connection->identity ||
        !tls_accept(connection->guest, connection->origin.host, connection->identity,
                    version_for_guest(connection, offered), error))
        return false;
    return tls_agreed_version(connection->guest) == HTTP_2 ? intercept(connection, HTTP_2, error)
                                                           : serve_text(connection, error);
}

/* No web server speaks before TLS begins. */
static bool serve_tls(Connection *connection, HttpVersions offered, GError **error)
{
    if (!connection->certificate || connection->upstream_has_spoken)
        return connection->http_only ? fail_not_http(connection, "TLS that cannot be read", error)
                                     : relay(connection, false, error);
    if (connection->to_worker)
        return serve_within_tls(connection, offered, error);

    if (offered || connection->http_only || connection->asks)
        upstream_start_tls(connection, offered);
    else if (!upstream_probe(connection))
        return connection->upstream_failure ? fail_as_upstream(connection, error)
                                            : relay(connection, false, error);
    return serve_within_tls(connection, offered, error);
}

/* The first bytes */

/* A ByteSource that leaves the guest's bytes in its queue. */
typedef struct {
    Connection *connection;
    size_t given;
} Peek;

static gssize peek_more(const void **data, void *context, GError **error)
{
    Peek *peek = context;
    const ByteQueue *received = &peek->connection->guest->received;

    if (!relay_greeting(peek->connection, peek->given, error))
        return -1;

    size_t length = received->length - peek->given;
    *data = byte_queue_data(received) + peek->given;
    peek->given += length;
    return length;
}

static bool examine_and_serve(Connection *connection, GError **error)
{
    const char *name = connection->checks_name ? connection->origin.host : NULL;
    HttpVersions offered;
    FirstBytes first_bytes =
        hello_examine(peek_more, &(Peek){connection, 0}, name, &offered, error);

    if (first_bytes == FIRST_BYTES_FAILED)
        return false;
    if (first_bytes == FIRST_BYTES_TLS)
        return serve_tls(connection, offered, error);
    if (connection->tls_only && !connection->upstream_has_spoken &&
        connection->guest->received.length > 0)
        return fail(error, ERROR_DENIED, "this port of a secret's host takes only TLS");
    return serve_text(connection, error);
}

static bool add_tls(Connection *connection, GError **error)
{
    connection->origin.tls = true;
    upstream_start_tls(connection, HTTP_1);
    return intercept(connection, HTTP_1, error);
}

void serve(Connection *connection)
{
    bool examines = connection->checks_name || connection->certificate || connection->http_only ||
                    connection->asks;
    g_autoptr(GError) error = NULL;

    if (connection->adds_tls)
        add_tls(connection, &error);
    else if (examines)
        examine_and_serve(connection, &error);
    else
        relay(connection, false, &error);
    if (error)
        connection_report_fault(connection, error);
}
