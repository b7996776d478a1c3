/* HTTP/1 messages, read from a peer and written to it without waiting. */
#pragma once

#include "helpers/egress/http-message.h"
#include "helpers/egress/peer.h"

/* Set the first two members, and zero the rest. */
typedef struct {
    Peer *peer;
    bool reads_replies;

    HttpReader *reader; /* from a message's head to its end */
    size_t scanned;     /* for the end of a head, in vain */
    size_t offered, given;
} Http1Input;

void http1_input_clear(Http1Input *input);

/* Returns NULL without an error until the head has arrived, and if the peer ends before it starts.
 */
HttpHead *http1_read_head(Http1Input *input, bool answers_head, GError **error);

/* Adds to MESSAGE's body what it has room for. Returns true at the body's end, and sets *TRAILERS.
 */
bool http1_read_body(Http1Input *input, HttpMessage *message, Headers **trailers, GError **error);

/* The same after a switch of protocols, when the body lasts until the peer ends. */
bool http1_read_rest(Http1Input *input, HttpMessage *message, GError **error);

/* A head whose body is BODY_CHUNKED is written so. One that does not keep alive says that. */
void http1_write_head(Peer *peer, const HttpHead *head);

/* Writes what the peer has room for. Returns true once it has written the body's end. */
bool http1_write_body(Peer *peer, HttpMessage *message, bool is_chunked, GError **error);
