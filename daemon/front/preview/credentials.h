/*
 * The tokens that open a private preview or worker, and the places where a request may carry them.
 * The tenant's code must see none of them.
 */
#pragma once

#include "common/headers.h"

#define TOKEN_PARAMETER "hutch_token"
#define TOKEN_HEADER "Hutch-Preview-Token"
#define TRAFFIC_TOKEN_HEADER "E2B-Traffic-Access-Token"

/* A request as its client sent it, with the tokens taken out of its query and its cookies. */
typedef struct {
    const char *method;
    char *target;
    Headers *headers;
    char *query_token; /* or NULL */
    GPtrArray *cookie_tokens;
} ProxyRequest;

/* Borrows METHOD. IS_SECURE says that the client speaks HTTPS. */
ProxyRequest proxy_request_read(const char *method, const char *target, const Headers *headers,
                                bool is_secure);
void proxy_request_clear(ProxyRequest *proxied);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProxyRequest, proxy_request_clear)

/* Whether a browser asks for a page to show. */
bool proxy_request_is_for_page(const ProxyRequest *proxied);

/* Whether it has TOKEN in its query, its header or a cookie. A cookie counts only on requests of
 * the preview's own pages, and on following a link. */
bool proxy_request_has_token(const ProxyRequest *proxied, const char *token);

/* Whether OPENS(token, context) is true of a token in one of those places. */
typedef bool (*TokenCheck)(const char *token, void *context);
bool proxy_request_find_token(const ProxyRequest *proxied, TokenCheck opens, void *context);

/* Whether a browser asks for a page by a URL with a token, which the page's scripts could read. */
bool proxy_request_needs_redirect(const ProxyRequest *proxied);

/* The value of a Set-Cookie header that gives a browser TOKEN for this host alone. */
char *credentials_cookie(const char *token, bool is_secure);

/* Whether NAME=VALUE would be such a cookie. */
bool credentials_is_our_cookie(const char *pair);

/* Whether TEXT has an API key in it, or one of TOKENS, which end in NULL. */
bool credentials_found_in(const char *text, const char *const *tokens);

/* E2B's token for all of a sandbox's ports. It does not reveal the sandbox's own token. */
char *credentials_traffic_token(const char *sandbox_token);
