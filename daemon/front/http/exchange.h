/*
 * Passes data between a request's two threads.
 *
 * libmicrohttpd calls back on the connection's thread, pushing the body in and pulling the reply
 * out. The handler, on a thread of its own, wants to pull and push. So each side offers a buffer
 * and waits until the other has used it, and nothing piles up in between.
 */
#pragma once

#include "daemon/front/http/request.h"

#include <microhttpd.h>

typedef struct {
    const char *data;
    size_t length;
} Buffer;

/* A connection that has switched protocols. */
typedef struct {
    struct MHD_UpgradeResponseHandle *handle;
    int socket;         /* the client's or, under TLS, one that carries its plain text */
    GByteArray *unread; /* what the library had read past the request */
} Upgrade;

struct Request {
    struct MHD_Connection *connection;
    char *target;
    const char *method, *path; /* NULL until the headers are there */
    int socket;
    size_t header_bytes;
    bool is_over_limit; /* its connection was accepted only to be refused */
    _Atomic bool handles_revocation;
    bool has_handler; /* one has been started */
    bool is_inline;

    GByteArray *collected;        /* the body, for a handler that is to run inline */
    void (*rest)(void *argument); /* see request_continue() */
    void *rest_argument;

    /* Only the handler uses these. */
    char *id;
    int64_t started_at_us;
    json_object *query, *body;
    char *user;
    Headers *headers; /* of the reply */

    GMutex lock;
    GCond changed;

    Buffer incoming;
    bool reading;        /* the handler has asked for the body */
    bool incoming_taken; /* and is using the present buffer */
    bool body_complete;
    bool is_bounded;   /* the body is a small one, which a client has no reason to send slowly */
    bool is_anonymous; /* the body comes without a credential */
    size_t dropped;

    struct MHD_Response *response;
    unsigned status;
    bool streaming;
    Buffer outgoing;
    bool stream_complete;
    Upgrade upgrade;

    bool handled;   /* the handler has returned */
    bool abandoned; /* the connection is done with the request */
};

Request *request_new(struct MHD_Connection *connection, const char *target);
void request_take_head(Request *request, const char *method, const char *path);
void request_free(Request *request);

/* The connection's side. Each takes the lock. */
void exchange_await_read_or_reply(Request *request);
void exchange_offer_body(Request *request, const char *data, size_t length);
void exchange_await_reply(Request *request);
void exchange_offer_upgrade(Request *request, Upgrade upgrade);

/* Each thread's last call: the connection's, and the handler's once the handler has returned. The
 * one that gets true frees the request, and the other must not touch it again. */
bool exchange_abandon(Request *request);
bool exchange_finish(Request *request);

bool exchange_await_upgrade(Request *request, GError **error);

/* Hands RESPONSE over to the connection. */
void exchange_respond(Request *request, unsigned status, struct MHD_Response *response);
