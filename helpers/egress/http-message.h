/* A request or a reply, as far as it has been received and is not yet sent. It is the same for both
 * versions of HTTP. */
#pragma once

#include "common/http-reader.h"
#include "helpers/egress/body.h"

/* Set `has_moved`, and zero the rest. */
typedef struct {
    bool *has_moved; /* set whenever the other side may have something new to do */

    GQueue heads; /* a reply may have interim ones before the final one */
    size_t head_bytes;
    bool has_final_head;

    ByteQueue body;
    BodyFilter *filter; /* between `body` and `filtered`; or NULL */
    ByteQueue filtered;
    bool is_unwanted; /* its body is dropped as it comes */

    Headers *trailers; /* or NULL */
    bool is_whole;
} HttpMessage;

void http_message_clear(HttpMessage *message);

/* For the side that receives it. Each takes its argument. TRAILERS may be NULL. */
void http_message_add_head(HttpMessage *message, HttpHead *head);
void http_message_end(HttpMessage *message, Headers *trailers);

/* A ByteSink for the body, whose context is an HttpMessage. */
bool http_message_write(const void *data, size_t length, void *context, GError **error);

/* For the side that sends it: the next head, or NULL. */
HttpHead *http_message_take_head(HttpMessage *message);

/* The bytes of the body that can be sent now, for the caller to remove. If there are none and the
 * message is whole, the body has ended. After a failure, the message will never be whole. */
ByteQueue *http_message_ready(HttpMessage *message, GError **error);

/* Forgets the body so far, and its filter. */
void http_message_drop_body(HttpMessage *message);

/* The memory that it holds, roughly. */
size_t http_message_size(const HttpMessage *message);
