/* An HTTP server. Each request's handler has a thread to itself, on which it may block. */
#pragma once

#include "daemon/front/http/request.h"

enum {
    HTTP_MAX_HEADER_BYTES = 32 * 1024
};

typedef struct {
    /* One network address may have half of them. Past a limit, request_check_limits() fails. Far
     * past it, a new connection is closed at once. */
    unsigned max_connections;
    /* How long a client may keep the server waiting, unless it is sending or reading a stream.
     * Headers, and bodies without a credential, also have deadlines that a slow client cannot
     * extend. */
    unsigned idle_seconds;
    /* Files in PEM format, or NULL for plain HTTP. */
    const char *tls_certificate, *tls_key;
    /* If this is set and true of a request with a small body or none, the handler runs inline: on
     * the connection's own thread, which saves passing the request back and forth. Such a handler
     * must call request_continue() before it streams. It gets the handler's context. */
    bool (*may_run_inline)(const Request *request, void *context);
} ServerOptions;

/* Must reply. One that returns after request_begin_stream() without request_end_stream() breaks
 * the connection. */
typedef void (*RequestHandler)(Request *request, void *context);

typedef struct Server Server;

/* Takes a listening socket, and serves it until the process exits. With -1, it serves only the
 * connections that are added. */
Server *server_start(int listener, const ServerOptions *options, RequestHandler handler,
                     void *context, GError **error);

/* Takes a connected Unix socket, even if it fails. */
bool server_add_connection(Server *server, int socket);
