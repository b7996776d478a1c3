/* What the files of an HTTP/2 side share. The guest's side and an upstream's are nearly the same.
 */
#pragma once

#include "helpers/egress/http2-fields.h"
#include "helpers/egress/side.h"

typedef struct {
    Side side;
    nghttp2_session *session;
    bool to_guest;
    const char *scheme; /* of the requests to an upstream */
    GQueue streams;
    size_t field_bytes;  /* unpacked from the bytes that are being parsed */
    uint32_t told_limit; /* of the guest's streams */
    unsigned unacknowledged_settings;
    bool has_said_goaway;
    GError *failure; /* the peer has broken the protocol */
} Http2;

typedef struct {
    GList link;
    int32_t id;
    Exchange *exchange; /* NULL before its head, and once it has been given up */

    FieldReader fields;
    size_t window, unacknowledged, since_growth;

    bool is_deferred, is_reset;
} Http2Stream;

/* http2.c */
Http2Stream *http2_add_stream(Http2 *http2, Exchange *exchange);
void http2_remove_stream(Http2 *http2, Http2Stream *stream, nghttp2_error_code code);
void http2_reset_stream(Http2 *http2, Http2Stream *stream, nghttp2_error_code code);
void http2_note_failure(Http2 *http2, const char *cause);

/* http2-receive.c */
void http2_set_receive_callbacks(nghttp2_session_callbacks *callbacks);
void http2_receive(Http2 *http2);
void http2_update_window(Http2 *http2, Http2Stream *stream);

/* http2-send.c */
void http2_set_send_callbacks(nghttp2_session_callbacks *callbacks);
void http2_submit_request(Http2 *http2, Exchange *exchange);
void http2_submit_news(Http2 *http2, Http2Stream *stream);
void http2_send(Http2 *http2);
