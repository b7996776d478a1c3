/* The head of a guest's request, in either version of HTTP: its checks, and what is changed in it.
 */
#pragma once

#include "common/http-reader.h"
#include "common/message.h"

/* For requests and replies alike. */
#define PROXY_HTTP_LIMITS ((HttpLimits){.head_bytes = (size_t)80 * 1024, .headers = 1000})

typedef struct {
    const char *host;
    unsigned port;
    bool tls;
} Origin;

/* Fails with ERROR_DENIED if the request is for another host than ORIGIN. It reduces an absolute
 * target to its path. */
bool request_check(HttpHead *head, const Origin *origin, GError **error);

/* The question for hutchd, as protocol.h describes it. */
json_object *request_describe(const HttpHead *head, const Origin *origin);

/* Whether an HTTP/1 connection is to end after the reply. */
bool request_is_last(const HttpHead *head);

typedef struct {
    json_object *headers;   /* an object of strings, in place of any of those names; or NULL */
    bool checks_name;       /* headers that could name another host are dropped */
    bool is_masked;         /* the reply must not be compressed */
    bool is_absolute;       /* the target gets its scheme and authority */
    bool only_to_websocket; /* no other upgrade is passed on */
} RequestChanges;

/* Prepares a request that has passed its check for the upstream. Host then comes first. Of the
 * headers about one hop or the body's framing, only Upgrade and TE may be left. */
void request_rewrite(HttpHead *head, const Origin *origin, const RequestChanges *changes);

/* Removes the trailers that a server could take for headers that were checked. */
void request_rewrite_trailers(Headers *trailers);
