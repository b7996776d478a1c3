/*
 * One visitor's request and its reply, on a connection that carries no other meanwhile. The reply
 * is parsed and written anew, so the server's framing never reaches the visitor's connection.
 */
#pragma once

#include "daemon/front/http/request.h"
#include "daemon/front/preview/credentials.h"
#include "daemon/front/preview/upstream.h"

typedef struct Proxy Proxy;

/* Sends HEAD, from rewrite_request(), and the request's body. Then reads the head of the reply. */
Proxy *proxy_open(Request *request, const ProxyRequest *proxied, const char *head,
                  Upstream upstream, GError **error);
void proxy_close(Proxy *proxy);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proxy, proxy_close)

/* For a short reply, waits for its body's first bytes. If those are all, proxy_relay() need not
 * stream, and this returns true. */
bool proxy_await_whole_reply(Proxy *proxy);

/* Passes the reply to the visitor, or a WebSocket's frames both ways. */
bool proxy_relay(Proxy *proxy, GError **error);
