/* The versions of HTTP, as TLS negotiates them. */
#pragma once

#define ALPN_HTTP_1 "http/1.1"
#define ALPN_HTTP_2 "h2"

/* A set. */
typedef enum {
    HTTP_1 = 1,
    HTTP_2 = 2,
} HttpVersions;
