/* One side of a connection: a socket, perhaps with TLS on it. One thread may read while another
 * writes.
 */
#pragma once

#include "common/bytes.h"
#include "common/deadline.h"

#include <gnutls/gnutls.h>

enum {
    PEER_BUFFER_BYTES = 32 * 1024
};

typedef struct {
    const char *name; /* for messages, such as "the guest" */
    int fd;
    int stop_fd; /* once it is readable, all waiting fails */
    Deadline deadline;
    GByteArray *unread; /* read before anything more from the socket */
    char *buffer;
    bool write_failed;

    GMutex lock; /* guards the next two */
    gnutls_session_t tls;
    GByteArray *unsent; /* records that the writing thread is still to send */
    bool needs_input;   /* GnuTLS has found nothing to read */
} Peer;

/* The descriptors stay the caller's. */
Peer peer_of(const char *name, int fd, int stop_fd);
void peer_clear(Peer *peer);

/* A ByteSource and a ByteSink, whose context is a Peer. */
gssize peer_read(const void **data, void *context, GError **error);
bool peer_write(const void *data, size_t length, void *context, GError **error);

/* Passes all that FROM sends to SINK. */
bool peer_pump(Peer *from, ByteSink sink, void *context, GError **error);

/* Sends no more, and says so. */
void peer_finish(Peer *peer);

/* Drops all that is still to come. */
void peer_drain(Peer *peer);

/* Takes SESSION, and shakes hands. Returns GnuTLS's status. */
int peer_start_tls(Peer *peer, gnutls_session_t session, Deadline deadline);
