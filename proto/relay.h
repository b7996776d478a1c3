/* Joins a stream to a socket, so that together they behave as one TCP connection. */
#pragma once

#include "proto/link.h"

#include <sys/types.h>

typedef enum {
    TO_SOCKET,
    TO_STREAM,
} Direction;

typedef struct {
    Stream *stream;
    int socket; /* non-blocking */

    /* How long the socket may refuse data after the other side has closed the stream. 0 is no
     * limit. */
    int64_t linger_ms;

    /* Each may be NULL, and is called from either of two threads. */

    /* Waits until some of LENGTH bytes may pass. Returns how many, or a negative errno. */
    ssize_t (*admit)(Direction direction, size_t length, void *context);
    /* Called at the socket's EOF. Returns true for a half-close, and false for a reset. */
    bool (*ended_in_order)(void *context);
    void *context;
} Relay;

/*
 * Copies in both directions, with a thread for each so that neither blocks the other. END means a
 * half-close, and closing the stream without END means a reset. Returns whether both directions
 * ended cleanly; if not, the caller should reset the socket. Afterwards the stream can only be
 * closed.
 */
bool relay_run(const Relay *relay);
