/* What becomes of a request's head on its way to a guest, and of the reply's on its way back. */
#pragma once

#include "common/http-reader.h"
#include "daemon/front/preview/credentials.h"

#define PREVIEW_REPLY_LIMITS ((HttpLimits){.head_bytes = (size_t)32 * 1024, .headers = 256})

typedef struct {
    const char *host; /* for the Host header, or NULL for the client's */
    bool is_secure;
    const char *const *tokens; /* a header that holds one is left out; they end in NULL */
} Rewrite;

bool rewrite_is_websocket(const Petition *petition);

/* Whether the head announces a body in chunks. */
bool rewrite_is_chunked(const Petition *petition);

/* The head of the one request that the guest's server gets on a connection. The caller frees it. */
char *rewrite_request(const Petition *petition, const Rewrite *rewrite, GError **error);

/* Those of a guest's headers that the client may see. */
Headers *rewrite_reply(const Headers *headers);
