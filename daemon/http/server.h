/* An HTTP server. Each request gets a thread of its own, on which it may block. */
#pragma once

#include "daemon/http/request.h"

enum {
    HTTP_MAX_CONNECTIONS = 1024,
    HTTP_MAX_HEADER_BYTES = 32 * 1024,
    HTTP_IDLE_SECONDS = 120,
};

/* Must reply. One that returns after request_begin_stream() without request_end_stream() breaks
 * the connection. */
typedef void (*RequestHandler)(Request *request, void *context);

/* Takes a listening socket, and serves it until the process exits. */
bool server_start(int listener, RequestHandler handler, void *context, GError **error);
