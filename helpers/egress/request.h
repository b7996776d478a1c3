/* A guest's request, on its way to a host that has secrets. */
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

/* Fails with ERROR_DENIED if the request is for another host than ORIGIN. */
bool request_check(const HttpHead *head, const Origin *origin, GError **error);

/* The question for hutchd, as protocol.h describes it. */
json_object *request_describe(const HttpHead *head, const Origin *origin);

/* Whether the connection is to end after the reply. */
bool request_is_last(const HttpHead *head);

/* Writes the request anew, with HEADERS, an object of strings, in place of any of those names. Its
 * body comes from READER. */
bool request_forward(const HttpHead *head, const Origin *origin, json_object *headers,
                     HttpReader *reader, ByteSink sink, void *context, GError **error);
