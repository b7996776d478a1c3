/*
 * What hutchd and hutch-egress tell each other: JSON objects, one to a packet, on SOCK_SEQPACKET
 * pairs.
 *
 *   socket     from          message
 *   control    hutch-egress  {} once it is confined, or {error}
 *   control    hutchd        {host, port, checks_name, cleartext, certificate, key}, with the
 *                            sockets of a new connection
 *   reports    hutch-egress  {is: "finished"} before it passes on the upstream's orderly end
 *   reports    hutch-egress  {is: "broken" | "refused", detail}, once at most
 *   reports    hutch-egress  {is: "closed"}, last
 *   questions  hutch-egress  {method, path, tls, ambiguous}, for each request
 *   questions  hutchd        {headers: {NAME: VALUE}, hidden: {TEXT: PLACEHOLDER}}, or {error}
 *
 * The control socket is hutch-egress's standard input. hutchd cuts a connection by closing its
 * reports socket.
 */
#pragma once

#include "common/deadline.h"
#include "common/message.h"

/* The sockets of a connection, in the order in which they are sent. */
enum {
    SOCKET_GUEST,
    SOCKET_UPSTREAM,
    SOCKET_REPORTS,
    SOCKET_QUESTIONS, /* only to a host that has secrets */
    SOCKET_COUNT,
};

/* Sends copies of SOCKETS, which may be NULL, up to the first -1. */
bool proxy_message_send(int fd, json_object *message, const int sockets[SOCKET_COUNT]);

/* Returns NULL at the deadline, or once the other side is gone. SOCKETS, which may be NULL, gets -1
 * for each that did not come. */
json_object *proxy_message_receive(int fd, Deadline deadline, int sockets[SOCKET_COUNT]);

void proxy_close_sockets(const int sockets[SOCKET_COUNT]);
