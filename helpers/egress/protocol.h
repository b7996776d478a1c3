/*
 * What hutchd and hutch-egress tell each other: JSON objects, one to a packet, on SOCK_SEQPACKET
 * pairs.
 *
 *   socket     from          message
 *   control    hutch-egress  {} once it is confined, or {error}
 *   control    hutchd        {host, port, checks_name, certificate, key, http_only, tls_only, asks,
 *                            dials, adds_tls, to_worker}, with the sockets of a new connection
 *   reports    hutch-egress  {is: "finished"} before it passes on the upstream's orderly end
 *   reports    hutch-egress  {is: "broken" | "refused", detail}: two at most, and the later counts
 *   reports    hutch-egress  {is: "closed"}, last
 *   questions  hutch-egress  {method, path, hides_path, overrides_method, ambiguous, tls}, for
 *                            each request if `asks` is set
 *   questions  hutchd        {headers: {NAME: VALUE}, hidden: {TEXT: PLACEHOLDER}}, both optional;
 *                            or {denied: TEXT} for status 403; or {error: TEXT} for status 502
 *   questions  hutch-egress  {dial: true, beside: OPEN_SOCKETS}, if `dials` is set
 *   questions  hutchd        {} with one more socket to the same upstream, or {error}
 *
 * The control socket is hutch-egress's standard input. hutchd cuts a connection by closing its
 * reports socket. proxy-connection.h explains the members of a connection's description.
 *
 * A question about a request has these members:
 *
 *   path              as it was sent, without the query. It starts with a slash, or is "*"
 *   hides_path        a server could take it for any other path, as with ".." or X-Original-URL
 *   overrides_method  a server could take it for any other method
 *   ambiguous         either of those
 */
#pragma once

#include "common/deadline.h"
#include "common/message.h"

/* Every reply that hutch-egress makes itself has this header, with the cause in printable ASCII.
 * It is removed from the replies of every upstream but a worker. */
#define PROXY_ERROR_HEADER "Hutch-Error"

/* The sockets of a connection, in the order in which they are sent. */
enum {
    SOCKET_GUEST,
    SOCKET_UPSTREAM,
    SOCKET_REPORTS,
    SOCKET_QUESTIONS, /* only if `asks` or `dials` is set */
    SOCKET_COUNT,
};

/* Sends copies of SOCKETS, which may be NULL, up to the first -1. */
bool proxy_message_send(int fd, json_object *message, const int sockets[SOCKET_COUNT]);

/* Returns NULL at the deadline, or once the other side is gone. SOCKETS, which may be NULL, gets -1
 * for each that did not come. */
json_object *proxy_message_receive(int fd, Deadline deadline, int sockets[SOCKET_COUNT]);

void proxy_close_sockets(const int sockets[SOCKET_COUNT]);
