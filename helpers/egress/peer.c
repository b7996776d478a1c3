#include "helpers/egress/peer.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_RECORD_BYTES = 16 * 1024
};

Peer *peer_new(const char *name, int fd, int stop_fd)
{
    Peer peer = {
        .name = name, .fd = fd, .stop_fd = stop_fd, .is_readable = true, .is_writable = true};

    return g_memdup2(&peer, sizeof peer);
}

void peer_free(Peer *peer)
{
    if (peer->fd >= 0)
        close(peer->fd);
    g_clear_pointer(&peer->tls, gnutls_deinit);
    byte_queue_clear(&peer->received);
    byte_queue_clear(&peer->unsent);
    byte_queue_clear(&peer->records_received);
    byte_queue_clear(&peer->records_unsent);
    g_clear_error(&peer->read_error);
    g_clear_error(&peer->write_error);
    g_free(peer->advice);
    g_free(peer);
}

static void fail_lost(const Peer *peer, const char *cause, GError **error)
{
    fail(error, ERROR_FAILED, "the connection to %s broke: %s%s", peer->name, cause,
         peer->advice ?: "");
}

/* Receiving */

static void read_socket(Peer *peer, ByteQueue *queue)
{
    peer->wants_input = !peer->socket_has_ended;
    if (!peer->is_readable || peer->socket_has_ended)
        return;

    ssize_t length = recv(peer->fd, byte_queue_reserve(queue, PEER_BUFFER_BYTES), PEER_BUFFER_BYTES,
                          MSG_DONTWAIT);
    peer->socket_error = length < 0 && errno != EAGAIN ? errno : 0;
    peer->socket_has_ended = length == 0 || peer->socket_error;
    peer->is_readable = length == PEER_BUFFER_BYTES;
    peer->has_moved |= length > 0 || peer->socket_has_ended;
    byte_queue_commit(queue, MAX(length, 0));
}

static ssize_t pull(void *context, void *buffer, size_t room)
{
    Peer *peer = context;

    if (peer->records_received.length > 0 || peer->socket_has_ended)
        return byte_queue_take(&peer->records_received, buffer, room);
    errno = EAGAIN;
    return -1;
}

static bool is_starved(const Peer *peer)
{
    return peer->records_received.length == 0 && !peer->socket_has_ended;
}

static void end_receiving(Peer *peer, const char *cause)
{
    peer->has_ended = peer->has_moved = true;
    peer->has_tls_failed = cause != NULL;
    if (peer->socket_error || cause)
        fail_lost(peer, cause ?: g_strerror(peer->socket_error), &peer->read_error);
}

/* Many servers close without TLS's close_notify. HTTP's framing still shows whether a message was
 * cut short. */
static void decrypt(Peer *peer)
{
    size_t room = peer->records_received.length + MAX_RECORD_BYTES;
    char *plain = byte_queue_reserve(&peer->received, room);
    size_t length = 0;
    ssize_t status;

    do {
        status = gnutls_record_recv(peer->tls, plain + length, room - length);
        length += MAX(status, 0);
    } while (status > 0 ? length < room : status == GNUTLS_E_AGAIN && !is_starved(peer));
    byte_queue_commit(&peer->received, length);
    peer->has_moved |= status != GNUTLS_E_AGAIN || length > 0;

    if (status == 0 || status == GNUTLS_E_PREMATURE_TERMINATION)
        end_receiving(peer, NULL);
    else if (status < 0 && status != GNUTLS_E_AGAIN && status != GNUTLS_E_WARNING_ALERT_RECEIVED)
        end_receiving(peer, gnutls_strerror(status));
}

void peer_receive(Peer *peer)
{
    if (peer->has_ended)
        return;
    if (!peer->tls)
        read_socket(peer, &peer->received);
    else if (peer->records_received.length < PEER_BUFFER_BYTES)
        read_socket(peer, &peer->records_received);

    if (peer->tls)
        decrypt(peer);
    else if (peer->socket_has_ended)
        end_receiving(peer, NULL);
}

bool peer_has_rejected(const Peer *peer)
{
    return peer->read_error && (peer->has_tls_failed || peer->advice);
}

/* Sending */

static ssize_t push(void *context, const void *data, size_t length)
{
    Peer *peer = context;

    byte_queue_append(&peer->records_unsent, data, length);
    return length;
}

static void end_sending(Peer *peer, const char *cause)
{
    if (cause && !peer->has_finished)
        fail_lost(peer, cause, &peer->write_error);
    peer->has_moved |= !peer->has_finished || peer_backlog(peer) > 0;
    peer->has_finished = true;
    byte_queue_clear(&peer->unsent);
    byte_queue_clear(&peer->records_unsent);
}

static void write_socket(Peer *peer, ByteQueue *queue)
{
    if (queue->length == 0 || !peer->is_writable)
        return;

    ssize_t sent =
        send(peer->fd, byte_queue_data(queue), queue->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    peer->is_writable = sent == (ssize_t)queue->length;
    peer->has_moved |= sent > 0;
    if (sent >= 0)
        byte_queue_drop(queue, sent);
    else if (errno != EAGAIN)
        end_sending(peer, g_strerror(errno));
}

static void encrypt_unsent(Peer *peer)
{
    while (peer->unsent.length > 0) {
        ssize_t taken =
            gnutls_record_send(peer->tls, byte_queue_data(&peer->unsent), peer->unsent.length);

        if (taken < 0)
            end_sending(peer, gnutls_strerror(taken));
        else
            byte_queue_drop(&peer->unsent, taken);
    }
    if (peer->is_finishing && !peer->has_said_bye) {
        peer->has_said_bye = true;
        gnutls_bye(peer->tls, GNUTLS_SHUT_WR);
    }
}

void peer_flush(Peer *peer)
{
    if (peer->tls && !peer->has_finished)
        encrypt_unsent(peer);
    if (peer->has_finished) {
        end_sending(peer, NULL);
        return;
    }
    write_socket(peer, peer->tls ? &peer->records_unsent : &peer->unsent);
    if (peer->is_finishing && peer_backlog(peer) == 0) {
        shutdown(peer->fd, SHUT_WR);
        end_sending(peer, NULL);
    }
}

size_t peer_backlog(const Peer *peer)
{
    return peer->unsent.length + peer->records_unsent.length;
}

void peer_finish(Peer *peer)
{
    peer->is_finishing = true;
    peer_flush(peer);
}

void peer_reset(Peer *peer)
{
    setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    end_sending(peer, NULL);
}

/* Waiting */

static struct pollfd wait_of(Peer *peer)
{
    short events = (peer->wants_input ? POLLIN : 0) | (peer_backlog(peer) > 0 ? POLLOUT : 0);

    peer->wants_input = peer->has_moved = false;
    return (struct pollfd){events ? peer->fd : -1, events, 0};
}

/* Returns how many descriptors are ready, or -1. */
static int poll_peers(Peer *const *peers, size_t count, int timeout_ms, GError **error)
{
    g_autofree struct pollfd *waits = g_new(struct pollfd, count + 1);

    for (size_t i = 0; i < count; i++)
        waits[i] = wait_of(peers[i]);
    waits[count] = (struct pollfd){peers[0]->stop_fd, POLLIN, 0};

    int ready = TEMP_FAILURE_RETRY(poll(waits, count + 1, timeout_ms));
    if (ready < 0 || waits[count].revents) {
        fail(error, ERROR_CANCELLED, "the connection was cut");
        return -1;
    }
    for (size_t i = 0; i < count; i++) {
        peers[i]->is_readable |= (waits[i].revents & ~POLLOUT) != 0;
        peers[i]->is_writable |= (waits[i].revents & ~POLLIN) != 0;
    }
    return ready;
}

bool peers_poll(Peer *const *peers, size_t count, GError **error)
{
    return poll_peers(peers, count, 0, error) >= 0;
}

bool peers_wait(Peer *const *peers, size_t count, Deadline deadline, GError **error)
{
    if (deadline_remaining(deadline) == 0)
        return fail(error, ERROR_TIMED_OUT, "%s does not answer", peers[0]->name);
    for (size_t i = 0; i < count; i++)
        if (peers[i]->has_moved)
            return peers_poll(peers, count, error);
    return poll_peers(peers, count, deadline_remaining(deadline), error) >= 0;
}

int peer_start_tls(Peer *peer, gnutls_session_t session, Deadline deadline)
{
    peer->tls = session;
    peer->has_ended = false;
    g_clear_error(&peer->read_error);
    byte_queue_move(&peer->records_received, &peer->received);
    gnutls_transport_set_ptr(session, peer);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_push_function(session, push);
    gnutls_handshake_set_timeout(session, 0);

    for (;;) {
        int status = gnutls_handshake(session);

        peer_flush(peer);
        if (status == 0 || gnutls_error_is_fatal(status))
            return status;
        if (!is_starved(peer))
            continue;
        read_socket(peer, &peer->records_received);
        if (!peers_wait(&peer, 1, deadline, NULL))
            return GNUTLS_E_TIMEDOUT;
    }
}
