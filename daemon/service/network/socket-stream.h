/* Blocking reads and writes on a non-blocking socket. One thread may read while another writes. */
#pragma once

#include "common/bytes.h"

typedef struct {
    int socket;

    /* A wait fails with ERROR_CANCELLED once this socket is closed at its other end. It may be -1.
     * A write first waits LINGER_MS more for the reader to take something. */
    int cancel_fd;
    int linger_ms;

    char buffer[32 * 1024];
} SocketStream;

/* A ByteSource and a ByteSink, whose context is a SocketStream. */
gssize socket_stream_read(const void **data, void *context, GError **error);
bool socket_stream_write(const void *data, size_t length, void *context, GError **error);

/* Whether SOCKET has bytes to read, or is at its end, within TIMEOUT_MS. */
bool socket_is_readable(int socket, int timeout_ms);
