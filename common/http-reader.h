/*
 * Reads HTTP/1 messages from a source that is not trusted, as they arrive. This is the only code
 * that uses llhttp. A reader belongs to one thread.
 *
 * A malformed request fails with ERROR_INVALID. A reply that is malformed or cut short fails with
 * ERROR_GUEST_FAILED. The errors of the source and the sink are passed on as they are.
 */
#pragma once

#include "common/bytes.h"
#include "common/headers.h"

#include <stdint.h>

/* A message's first line and headers. No text in it has a control character other than a tab. */
typedef struct {
    char *method;    /* of a request; any token */
    GString *target; /* of a request; bytes that are not ASCII are percent-encoded */
    unsigned status; /* of a reply */
    GString *reason; /* of a reply */
    Headers *headers;

    bool is_http_1_0;
    bool keeps_alive;
    bool wants_websocket;
    enum {
        BODY_NONE,
        BODY_COUNTED,
        BODY_CHUNKED,
        BODY_UNTIL_CLOSE,
    } body;
    int64_t length; /* its Content-Length, even if no body follows; or -1 */
} HttpHead;

/* Without headers, a body or a length. */
HttpHead *http_head_new(void);
void http_head_free(HttpHead *head);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpHead, http_head_free)

typedef struct {
    size_t head_bytes; /* also limits a chunk's extensions, and trailers */
    unsigned headers;
} HttpLimits;

typedef struct HttpReader HttpReader;

HttpReader *http_request_reader(ByteSource source, void *context, HttpLimits limits);
HttpReader *http_reply_reader(ByteSource source, void *context, HttpLimits limits);
void http_reader_free(HttpReader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpReader, http_reader_free)

/* Waits until there are bytes to parse. Returns their count, 0 at the end, or -1. */
gssize http_reader_wait(HttpReader *reader, GError **error);

/* How many of the bytes that the source has delivered are still to be parsed. */
size_t http_reader_unparsed(const HttpReader *reader);

/* Reads the next message's head. ANSWERS_HEAD says that it is the reply to a HEAD request. */
HttpHead *http_read_head(HttpReader *reader, bool answers_head, GError **error);

/* The same, but it skips interim replies. The status is 101, or from 200 to 599. */
HttpHead *http_read_final_head(HttpReader *reader, bool answers_head, GError **error);

/* Passes the body of that message to SINK, without its framing. If it was the source that
 * failed, another call goes on from there. */
bool http_read_body(HttpReader *reader, ByteSink sink, void *context, GError **error);

/* The trailers that followed that body, or NULL. The caller frees them. */
Headers *http_reader_take_trailers(HttpReader *reader);

/* After a switch of protocols, passes all that is left to SINK, unchanged. */
bool http_read_rest(HttpReader *reader, ByteSink sink, void *context, GError **error);
