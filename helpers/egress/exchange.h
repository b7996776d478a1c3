/*
 * A request and its reply. The guest's side of a connection fills in the request and sends the
 * reply, and an upstream's side does the reverse. They meet only here, so either may speak either
 * version of HTTP, and every reply is masked in the same way.
 */
#pragma once

#include "helpers/egress/http-message.h"
#include "helpers/egress/reply.h"

#include <nghttp2/nghttp2.h>

/* Those of one connection. It starts zeroed. */
typedef struct {
    GQueue all;     /* oldest first */
    bool has_moved; /* a side may have something new to do */
    GError *fault;  /* for hutchd: the first request for another host, or else the first fault */

    bool has_server_limit; /* an HTTP/2 server has said how many it takes at once */
    uint32_t server_limit;
} Exchanges;

typedef struct {
    Exchanges *exchanges;
    HttpMessage request, reply;
    RequestInfo info;

    bool is_waiting; /* for an upstream */
    bool at_guest, at_upstream;
    bool guest_has_finished; /* it will send nothing more on its connection */
    bool is_switched;        /* the two bodies are now the bytes of another protocol */

    /* The upstream's side is to give it up. */
    bool is_cancelled;
    /* The reply will not grow, and no more of the request is wanted. Unless the reply is whole, the
     * guest's side is to give it up after sending what there is. */
    bool is_closed;
    /* The server closed an idle connection as the request came. So must the guest's side, since
     * clients know to try again then. */
    bool is_unanswered;
    nghttp2_error_code reset_code; /* for either, where HTTP/2 can tell it */
} Exchange;

/* Frees those that both sides have left. */
void exchanges_sweep(Exchanges *exchanges);
void exchanges_clear(Exchanges *exchanges);
void exchanges_note_fault(Exchanges *exchanges, const GError *fault);

/* For the guest's side. It takes HEAD, which is NULL if it could not be read, and TRAILERS. */
Exchange *exchange_start(Exchanges *exchanges, HttpHead *head);
void exchange_end_request(Exchange *exchange, Headers *trailers);
void exchange_cancel(Exchange *exchange, nghttp2_error_code code);
void exchange_leave_guest(Exchange *exchange, nghttp2_error_code code);

/* For an upstream's side. It takes HEAD and TRAILERS. If a head must be withheld, the exchange
 * fails. */
void exchange_add_reply_head(Exchange *exchange, HttpHead *head);
void exchange_end_reply(Exchange *exchange, Headers *trailers);
void exchange_leave_upstream(Exchange *exchange, nghttp2_error_code code);

/* Answers one that is waiting with status 403. The connection goes on. */
void exchange_deny(Exchange *exchange, const char *reason);

/* Cancels it, and notes the fault, which ends the connection after the other exchanges. The guest
 * gets CAUSE as the reply, unless one has begun: with status 421 for ERROR_DENIED, 400 for
 * ERROR_INVALID, and otherwise 502. */
void exchange_fail(Exchange *exchange, const GError *cause);

/* The same, for a CAUSE that is about the reply. */
void exchange_fail_reply(Exchange *exchange, const GError *cause);
