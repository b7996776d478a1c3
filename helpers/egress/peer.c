/*
 * A key update changes both directions of a GnuTLS session, so two threads must not be inside one
 * at once. Each call is made under the lock, and none waits: the waiting is done between calls.
 */
#include "helpers/egress/peer.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

Peer peer_of(const char *name, int fd, int stop_fd)
{
    return (Peer){
        .name = name,
        .fd = fd,
        .stop_fd = stop_fd,
        .deadline = DEADLINE_NEVER,
        .unread = g_byte_array_new(),
        .unsent = g_byte_array_new(),
        .buffer = g_malloc(PEER_BUFFER_BYTES),
    };
}

void peer_clear(Peer *peer)
{
    g_clear_pointer(&peer->tls, gnutls_deinit);
    g_byte_array_unref(peer->unread);
    g_byte_array_unref(peer->unsent);
    g_mutex_clear(&peer->lock);
    g_free(peer->buffer);
}

static bool await(const Peer *peer, short events, Deadline deadline)
{
    struct pollfd waits[] = {{peer->fd, events, 0}, {peer->stop_fd, POLLIN, 0}};
    int ready = TEMP_FAILURE_RETRY(poll(waits, 2, deadline_remaining(deadline)));

    if (ready > 0 && !waits[1].revents)
        return true;
    errno = ready == 0 ? ETIMEDOUT : ECANCELED;
    return false;
}

static ssize_t receive(Peer *peer, void *buffer, size_t room, Deadline deadline)
{
    ssize_t length = MIN(room, peer->unread->len);

    if (length > 0) {
        memcpy(buffer, peer->unread->data, length);
        g_byte_array_remove_range(peer->unread, 0, length);
        return length;
    }
    do
        length = await(peer, POLLIN, deadline) ? recv(peer->fd, buffer, room, MSG_DONTWAIT) : -1;
    while (length < 0 && errno == EAGAIN);
    return length;
}

static bool send_all(const Peer *peer, const void *data, size_t length)
{
    for (const char *at = data; length > 0;) {
        ssize_t sent = send(peer->fd, at, length, MSG_DONTWAIT | MSG_NOSIGNAL);

        if (sent < 0 && (errno != EAGAIN || !await(peer, POLLOUT, peer->deadline)))
            return false;
        at += MAX(sent, 0);
        length -= MAX(sent, 0);
    }
    return true;
}

static ssize_t pull(void *context, void *buffer, size_t room)
{
    Peer *peer = context;

    peer->needs_input = peer->unread->len == 0 && !await(peer, POLLIN, 0);
    if (!peer->needs_input)
        return receive(peer, buffer, room, 0);
    errno = EAGAIN;
    return -1;
}

static ssize_t push(void *context, const void *data, size_t length)
{
    const Peer *peer = context;

    g_byte_array_append(peer->unsent, data, length);
    return length;
}

/* Before a call that reads is made again. */
static bool await_records(const Peer *peer)
{
    return !peer->needs_input || await(peer, POLLIN, peer->deadline);
}

static bool send_records(Peer *peer)
{
    gsize length;

    g_mutex_lock(&peer->lock);
    g_autofree guint8 *records = g_byte_array_steal(peer->unsent, &length);
    g_mutex_unlock(&peer->lock);
    return send_all(peer, records, length);
}

static bool fail_lost(const Peer *peer, int status, GError **error)
{
    return fail(error, ERROR_FAILED, "the connection to %s broke: %s", peer->name,
                peer->tls ? gnutls_strerror(status) : g_strerror(errno));
}

/* Many servers close without TLS's close_notify. HTTP's framing still shows whether a message was
 * cut short. */
static ssize_t read_record(Peer *peer)
{
    ssize_t length;

    do {
        if (!await_records(peer))
            return GNUTLS_E_PULL_ERROR;
        g_mutex_lock(&peer->lock);
        length = gnutls_record_recv(peer->tls, peer->buffer, PEER_BUFFER_BYTES);
        g_mutex_unlock(&peer->lock);
    } while (length == GNUTLS_E_AGAIN || length == GNUTLS_E_INTERRUPTED);
    return length == GNUTLS_E_PREMATURE_TERMINATION ? 0 : length;
}

gssize peer_read(const void **data, void *context, GError **error)
{
    Peer *peer = context;
    ssize_t length = peer->tls ? read_record(peer)
                               : receive(peer, peer->buffer, PEER_BUFFER_BYTES, peer->deadline);

    *data = peer->buffer;
    if (length >= 0)
        return length;
    fail_lost(peer, length, error);
    return -1;
}

/* Returns how much of DATA it has sent, or a negative status. */
static ssize_t write_some(Peer *peer, const void *data, size_t length)
{
    if (!peer->tls)
        return send_all(peer, data, length) ? (ssize_t)length : -1;

    g_mutex_lock(&peer->lock);
    ssize_t taken = gnutls_record_send(peer->tls, data, length);
    g_mutex_unlock(&peer->lock);
    return taken < 0 || send_records(peer) ? taken : GNUTLS_E_PUSH_ERROR;
}

bool peer_write(const void *data, size_t length, void *context, GError **error)
{
    Peer *peer = context;

    for (const char *at = data, *end = at + length; at < end;) {
        ssize_t sent = write_some(peer, at, end - at);

        if (sent < 0) {
            peer->write_failed = true;
            return fail_lost(peer, sent, error);
        }
        at += sent;
    }
    return true;
}

bool peer_pump(Peer *from, ByteSink sink, void *context, GError **error)
{
    const void *data;
    gssize length;

    while ((length = peer_read(&data, from, error)) > 0)
        if (!sink(data, length, context, error))
            return false;
    return length == 0;
}

void peer_finish(Peer *peer)
{
    if (peer->tls) {
        g_mutex_lock(&peer->lock);
        gnutls_bye(peer->tls, GNUTLS_SHUT_WR);
        g_mutex_unlock(&peer->lock);
        send_records(peer);
    }
    shutdown(peer->fd, SHUT_WR);
}

void peer_drain(Peer *peer)
{
    while (receive(peer, peer->buffer, PEER_BUFFER_BYTES, peer->deadline) > 0)
        continue;
}

int peer_start_tls(Peer *peer, gnutls_session_t session, Deadline deadline)
{
    int status;

    peer->tls = session;
    gnutls_transport_set_ptr(session, peer);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_push_function(session, push);
    gnutls_handshake_set_timeout(session, 0);

    peer->deadline = deadline;
    do {
        status = await_records(peer) ? gnutls_handshake(session) : GNUTLS_E_PULL_ERROR;
        if (!send_records(peer) && !gnutls_error_is_fatal(status))
            status = GNUTLS_E_PUSH_ERROR;
    } while (status < 0 && !gnutls_error_is_fatal(status));
    peer->deadline = DEADLINE_NEVER;
    return status;
}
