#include "helpers/egress/http2-private.h"

static HttpMessage *outgoing(const Http2 *http2, const Http2Stream *stream)
{
    return http2->to_guest ? &stream->exchange->reply : &stream->exchange->request;
}

/* Bodies */

static uint32_t end_body(const Http2 *http2, const Http2Stream *stream)
{
    const Headers *trailers = outgoing(http2, stream)->trailers;

    if (!trailers)
        return NGHTTP2_DATA_FLAG_EOF;

    g_autoptr(GArray) fields = fields_of_trailers(trailers);
    nghttp2_submit_trailer(http2->session, stream->id, (nghttp2_nv *)fields->data, fields->len);
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

static ByteQueue *ready_bytes(const Http2 *http2, const Http2Stream *stream)
{
    g_autoptr(GError) error = NULL;
    ByteQueue *ready = http_message_ready(outgoing(http2, stream), &error);

    if (ready)
        return ready;
    exchange_fail_reply(stream->exchange, error);
    return &outgoing(http2, stream)->body;
}

static ssize_t read_body(nghttp2_session *session G_GNUC_UNUSED, int32_t id G_GNUC_UNUSED,
                         uint8_t *buffer, size_t room, uint32_t *flags, nghttp2_data_source *source,
                         void *context)
{
    Http2 *http2 = context;
    Http2Stream *stream = source->ptr;

    if (!stream->exchange || (!http2->to_guest && stream->exchange->is_cancelled))
        return NGHTTP2_ERR_DEFERRED;

    const HttpMessage *message = outgoing(http2, stream);
    ByteQueue *ready = ready_bytes(http2, stream);
    size_t length = byte_queue_take(ready, buffer, room);
    if (message->is_whole && ready->length == 0 && (length == 0 || !message->filter))
        *flags |= end_body(http2, stream);
    else if (length == 0 && stream->exchange->is_closed)
        http2_reset_stream(http2, stream, stream->exchange->reset_code);

    stream->is_deferred = length == 0 && !*flags;
    return stream->is_deferred ? NGHTTP2_ERR_DEFERRED : (ssize_t)length;
}

/* Heads */

/* gRPC tells an error from a reply that is all in its head. */
static bool is_all_in_head(const HttpMessage *message)
{
    return message->is_whole && message->body.length == 0 && !message->trailers;
}

void http2_submit_request(Http2 *http2, Exchange *exchange)
{
    g_autoptr(HttpHead) head = http_message_take_head(&exchange->request);
    g_autoptr(GArray) fields = fields_of_head(head, http2->scheme);
    Http2Stream *stream = http2_add_stream(http2, exchange);
    nghttp2_data_provider body = {{.ptr = stream}, read_body};

    stream->id =
        nghttp2_submit_request(http2->session, NULL, (nghttp2_nv *)fields->data, fields->len,
                               is_all_in_head(&exchange->request) ? NULL : &body, stream);
    if (stream->id < 0) {
        http2->side.is_retiring = true;
        http2_remove_stream(http2, stream, NGHTTP2_REFUSED_STREAM);
    }
}

static void submit_reply_head(Http2 *http2, Http2Stream *stream)
{
    HttpMessage *reply = &stream->exchange->reply;
    g_autoptr(HttpHead) head = http_message_take_head(reply);
    g_autoptr(GArray) fields = fields_of_head(head, NULL);
    const nghttp2_nv *first = (nghttp2_nv *)fields->data;
    nghttp2_data_provider body = {{.ptr = stream}, read_body};

    if (reply->has_final_head && g_queue_is_empty(&reply->heads))
        nghttp2_submit_response(http2->session, stream->id, first, fields->len,
                                is_all_in_head(reply) ? NULL : &body);
    else
        nghttp2_submit_headers(http2->session, NGHTTP2_FLAG_NONE, stream->id, NULL, first,
                               fields->len, NULL);
}

/* An upstream that wants no more of a request says so once its reply is whole. */
static void submit_reply_news(Http2 *http2, Http2Stream *stream)
{
    const Exchange *exchange = stream->exchange;

    while (exchange->reply.heads.length > 0 && peer_backlog(http2->side.peer) < PEER_BUFFER_BYTES)
        submit_reply_head(http2, stream);
    if (exchange->is_closed && !exchange->reply.has_final_head && !exchange->is_unanswered)
        http2_reset_stream(http2, stream, exchange->reset_code);
    else if (exchange->is_closed &&
             nghttp2_session_get_stream_local_close(http2->session, stream->id) == 1)
        http2_reset_stream(http2, stream, NGHTTP2_NO_ERROR);
}

void http2_submit_news(Http2 *http2, Http2Stream *stream)
{
    if (stream->exchange && http2->to_guest)
        submit_reply_news(http2, stream);
    if (!stream->exchange || !stream->is_deferred)
        return;

    const HttpMessage *message = outgoing(http2, stream);
    if (message->body.length > 0 || message->is_whole || stream->exchange->is_closed) {
        stream->is_deferred = false;
        nghttp2_session_resume_data(http2->session, stream->id);
    }
}

/* Frames */

/* nghttp2 says GOAWAY by itself to a peer that breaks the protocol or floods it. */
static int on_frame_sent(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                         void *context)
{
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        http2_note_failure(context, nghttp2_http2_strerror(frame->goaway.error_code));
    return 0;
}

/* It closes the stream of a request that it cannot send, but not that of a reply or trailers. */
static int on_frame_not_sent(nghttp2_session *session, const nghttp2_frame *frame,
                             int status G_GNUC_UNUSED, void *context)
{
    Http2Stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (stream && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        http2_reset_stream(context, stream, NGHTTP2_INTERNAL_ERROR);
    return 0;
}

void http2_set_send_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
}

void http2_send(Http2 *http2)
{
    Peer *peer = http2->side.peer;
    const uint8_t *frame;
    ssize_t length = 0;

    while (!http2->side.is_over && peer_backlog(peer) < PEER_BUFFER_BYTES &&
           (length = nghttp2_session_mem_send(http2->session, &frame)) > 0)
        byte_queue_append(&peer->unsent, frame, length);
    if (length < 0) {
        http2_note_failure(http2, nghttp2_strerror(length));
        http2->side.is_over = true;
    }
    peer_flush(peer);
}
