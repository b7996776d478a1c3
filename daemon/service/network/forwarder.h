/*
 * Forwards the HTTP/1.1 requests that arrive on a socket, one at a time, each to a server of the
 * caller's choice. Bodies stream in both directions at once, and every message is written anew.
 * Neither side is trusted. A forwarder belongs to one thread.
 */
#pragma once

#include "common/http-reader.h"

typedef struct Forwarder Forwarder;

/* SOCKET is non-blocking, and must outlive the result. */
Forwarder *forwarder_new(int socket);
void forwarder_free(Forwarder *forwarder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forwarder, forwarder_free)

/* Completes the last reply, and says whether another request has begun to arrive, or the connection
 * is over, within TIMEOUT_MS. */
bool forwarder_await(Forwarder *forwarder, int timeout_ms);

/* Completes the last reply, and returns the next request, or NULL once the connection is over. The
 * forwarder owns the request, and the caller may change its target and its headers, or
 * clear `keeps_alive`. */
HttpHead *forwarder_next(Forwarder *forwarder);

/* Each function gets the context. One thread may read while another writes. */
typedef struct {
    ByteSource read;
    ByteSink write;
    void (*finish)(void *context); /* says that nothing more will be written */
    void (*cancel)(void *context); /* fails all present and later reads and writes */

    /* Optional: may change the reply's headers, or fail if it only stands for a failure. */
    bool (*review)(HttpHead *reply, void *context, GError **error);
    void *context;
} HttpServer;

typedef enum {
    FORWARD_UNANSWERED, /* the client has had nothing: refuse the request, or try again */
    FORWARD_CUT,        /* the reply broke off, and the client has been hung up on */
    FORWARD_DONE,
    FORWARD_REUSABLE, /* the same, and the server's connection can carry another request */
} ForwardOutcome;

/* The reply's last bytes are held back, so that the caller can release the server before the client
 * asks again. Only a request without a body can be forwarded twice. */
ForwardOutcome forwarder_forward(Forwarder *forwarder, const HttpServer *server, GError **error);

/* Grants a CONNECT, and copies bytes until both sides have ended. Returns whether they did so in
 * order. */
bool forwarder_tunnel(Forwarder *forwarder, const HttpServer *server);

/* Answers with status 502, and with CAUSE as both the body and PROXY_ERROR_HEADER. */
void forwarder_refuse(Forwarder *forwarder, const char *cause);
