/* Tells from the first bytes, in clear text or within TLS, whether a side speaks HTTP. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    OPENING_UNKNOWN,       /* so far; another protocol could be waiting for an answer to it */
    OPENING_LIKELY_HTTP_1, /* so far */
    OPENING_HTTP_1,
    OPENING_HTTP_2,
    OPENING_OTHER,
} Opening;

/* This takes more for HTTP/1 than the reader accepts. So a request that only a lenient server would
 * accept goes to the reader, and is refused. More bytes never change one of the last three. IS_ALL
 * says that none will come, which some servers take for the end of a line. */
Opening opening_of_client(const char *data, size_t length, bool is_all);

/* Whether a server that starts with DATA speaks HTTP or TLS. */
bool opening_is_web_server(const char *data, size_t length);

/* Whether it says that it has waited too long for a request. */
bool opening_is_timeout(const char *data, size_t length);
