/* One outbound connection, and its talk with hutchd. It belongs to one thread. */
#pragma once

#include "helpers/egress/protocol.h"
#include "helpers/egress/request.h"
#include "helpers/egress/tls.h"

/* What all connections share. */
typedef struct {
    TrustStore *trust;
    gssize charged_bytes; /* atomic: what waits to be passed on, and what windows let in */
} Proxy;

typedef struct {
    Proxy *proxy;
    json_object *spec; /* hutchd's message about it, from which the next members come */
    Origin origin;
    bool checks_name, http_only, tls_only, asks, dials, adds_tls, to_worker;
    unsigned other_upstreams; /* that stay open beside the next one that is dialled */
    const char *certificate, *key;

    int reports, questions;
    Peer *guest;
    Credentials identity;
    bool has_fault, has_denial, has_finished_guest;

    Peer *upstream; /* NULL once it has been taken */
    bool upstream_has_tls, upstream_has_spoken;
    GError *upstream_failure; /* every request is answered with this */
} Connection;

/* Takes SPEC and SOCKETS. */
Connection *connection_new(json_object *spec, const int sockets[SOCKET_COUNT], Proxy *proxy);

/* Tells hutchd that it has ended, and frees it. Unless the guest's stream was finished, hutchd
 * resets it. */
void connection_close(Connection *connection);

/* Tells hutchd what went wrong. ERROR_DENIED and ERROR_INVALID mean that the guest is at fault.
 * Only the first fault is told, and the first ERROR_DENIED, which a guest must not be able to hide.
 */
void connection_report_fault(Connection *connection, const GError *fault);

/* Ends the stream to the guest cleanly if its backlog is gone. Call it again until it is. */
void connection_finish_guest(Connection *connection);

/* Takes QUESTION, and waits for hutchd's answer. One that has an `error` is a failure. */
json_object *connection_ask(Connection *connection, json_object *question, GError **error);

/* Replaces `upstream` with a new connection to the same server, without TLS. */
bool connection_redial(Connection *connection, GError **error);
