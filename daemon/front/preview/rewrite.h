/* Rewrites a request's headers on their way to a guest or a worker, and the reply's on their way
 * back. */
#pragma once

#include "common/http-reader.h"
#include "daemon/front/preview/credentials.h"

#define PREVIEW_REPLY_LIMITS ((HttpLimits){.head_bytes = (size_t)32 * 1024, .headers = 256})

typedef struct {
    const char *host; /* for the Host header, or NULL for the client's */
    bool is_secure;
    const char *const *tokens; /* a header that holds one is left out; they end in NULL */
    bool is_for_worker;        /* see worker/call.h */
} Rewrite;

bool rewrite_is_websocket(const ProxyRequest *proxied);

/* Whether the head announces a body in chunks. */
bool rewrite_is_chunked(const ProxyRequest *proxied);

/* The head to send. A guest's server gets only one request on a connection. The caller frees it. */
char *rewrite_request(const ProxyRequest *proxied, const Rewrite *rewrite, GError **error);

/* Those of a guest's headers that the client may see. */
Headers *rewrite_reply(const Headers *headers);
