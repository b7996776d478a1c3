/*
 * One end of a connection: a socket, perhaps with TLS on it. Its user takes bytes from `received`,
 * and adds to `unsent`. Only peers_wait() and the handshake ever wait.
 */
#pragma once

#include "common/deadline.h"
#include "helpers/egress/byte-queue.h"

#include <gnutls/gnutls.h>

enum {
    /* What is read at once. A queue that holds this much is given no more. */
    PEER_BUFFER_BYTES = 64 * 1024
};

typedef struct {
    const char *name; /* for messages, such as "the guest" */
    char *advice;     /* added to those messages, or NULL */
    int fd;
    int stop_fd; /* once it is readable, all waiting fails */

    ByteQueue received, unsent;
    bool has_ended;      /* nothing more will be received */
    GError *read_error;  /* why, unless the end was orderly */
    bool has_finished;   /* nothing more will be sent, and `unsent` is dropped */
    GError *write_error; /* likewise */

    /* The rest is private. */
    gnutls_session_t tls;
    ByteQueue records_received, records_unsent;
    bool is_readable, is_writable, wants_input, has_moved;
    bool socket_has_ended, is_finishing, has_said_bye, has_tls_failed;
    int socket_error;
} Peer;

/* Takes FD. */
Peer *peer_new(const char *name, int fd, int stop_fd);
void peer_free(Peer *peer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)

/* Adds what has arrived to `received`, and makes the next wait end when more does. */
void peer_receive(Peer *peer);

/* Sends as much as the socket takes. */
void peer_flush(Peer *peer);

/* How much is still to be sent. */
size_t peer_backlog(const Peer *peer);

/* Ends the sending, once the backlog is gone. */
void peer_finish(Peer *peer);

/* Drops the backlog. The other end will see a reset, and so cannot take a part for the whole. */
void peer_reset(Peer *peer);

/* Whether `read_error` tells more than that the connection was reset, as a TLS alert does. */
bool peer_has_rejected(const Peer *peer);

/* Waits until one of PEERS can go on. It returns at once if one has moved bytes since the last
 * call. Fails at the deadline, and once it is told to stop. */
bool peers_wait(Peer *const *peers, size_t count, Deadline deadline, GError **error);

/* The same, but it never waits. */
bool peers_poll(Peer *const *peers, size_t count, GError **error);

/* Takes SESSION, and shakes hands, starting with what is in `received`. Returns GnuTLS's status. */
int peer_start_tls(Peer *peer, gnutls_session_t session, Deadline deadline);
