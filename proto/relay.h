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

    /* How long the socket may take nothing once the other side has closed the stream. 0: ever. */
    int64_t linger_ms;

    /* Each may be NULL, and is called from either of two threads. */

    /* Waits until some of LENGTH bytes may pass. Returns how many, or a negative errno. */
    ssize_t (*admit)(Direction direction, size_t length, void *context);
    /* At the socket's end: whether that is a half-close. If not, it is a reset. */
    bool (*ended_in_order)(void *context);
    void *context;
} Relay;

/*
 * Copies both ways, each on a thread of its own so that neither waits for the other. END stands
 * for a half-close, and closing the stream without it for a reset. Returns whether both ways ended
 * in order; if not, the caller should reset the socket. The stream is then good only for closing.
 */
bool relay_run(const Relay *relay);
