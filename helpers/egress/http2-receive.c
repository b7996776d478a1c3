/*
 * A stream's window is opened only as its bytes leave for the other side, which bounds what waits
 * here. It starts small, and grows while bytes do leave, so that a distant server can fill the
 * line.
 */
#include "helpers/egress/http2-private.h"

enum {
    MAX_WINDOW_BYTES = 4 * 1024 * 1024,
    MAX_GROWTH_BYTES = 12 * 1024 * 1024,
    /* A peer that makes nghttp2 answer, and reads nothing, is read no further. */
    MAX_UNSENT_FRAMES = 2048,
    /* A few bytes of compressed fields can stand for kilobytes. */
    MAX_FIELD_BYTES_AT_ONCE = 2 * 1024 * 1024,
    /* A filter needs less, unless it is gathering a long compressed message of gRPC. */
    FAIR_FILTER_BYTES = 128 * 1024,
};

static Http2Stream *find_stream(const Http2 *http2, int32_t id)
{
    Http2Stream *stream = nghttp2_session_get_stream_user_data(http2->session, id);

    return stream && !stream->is_reset ? stream : NULL;
}

static HttpMessage *incoming(const Http2 *http2, const Http2Stream *stream)
{
    return http2->to_guest ? &stream->exchange->request : &stream->exchange->reply;
}

/* Gives up a stream whose message cannot be passed on. */
static void reject(Http2 *http2, Http2Stream *stream, nghttp2_error_code code, const char *cause)
{
    g_autoptr(GError) fault = NULL;

    if (http2->to_guest) {
        fail(&fault, ERROR_INVALID, "the request is not valid HTTP/2: %s", cause);
        exchanges_note_fault(http2->side.exchanges, fault);
    } else {
        fail(&fault, ERROR_FAILED, "the server's reply is not valid HTTP/2: %s", cause);
        exchange_fail(stream->exchange, fault);
    }
    http2_reset_stream(http2, stream, code);
}

/* What comes within a window was counted when the window was granted. That leaves the first windows
 * of a guest's many streams, which cannot be withheld, and what a filter has taken out of one. */
static bool must_shed(const Http2 *http2, const Http2Stream *stream)
{
    if (!http2->side.is_full)
        return false;
    if (http2->to_guest)
        return MAX(http2->streams.length, http2->side.exchanges->all.length) > FAIR_STREAMS;

    const BodyFilter *filter = stream->exchange->reply.filter;
    return filter && body_filter_size(filter) > FAIR_FILTER_BYTES;
}

/* To stop reading instead would also stop the frames that let the other streams go on. */
static void shed(Http2 *http2, Http2Stream *stream)
{
    g_autoptr(GError) fault = NULL;

    fail(&fault, ERROR_FAILED, "too many bytes are waiting to be read");
    if (http2->to_guest)
        exchanges_note_fault(http2->side.exchanges, fault);
    else
        exchange_fail(stream->exchange, fault);
    http2_reset_stream(http2, stream,
                       stream->exchange ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_REFUSED_STREAM);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    Http2 *http2 = context;

    if (http2->to_guest && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        Http2Stream *stream = http2_add_stream(http2, NULL);

        stream->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(session, stream->id, stream);
    }
    return 0;
}

static int on_header(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                     const uint8_t *name, size_t name_length, const uint8_t *value,
                     size_t value_length, uint8_t flags G_GNUC_UNUSED, void *context)
{
    Http2 *http2 = context;
    Http2Stream *stream = find_stream(http2, frame->hd.stream_id);

    http2->field_bytes += name_length + value_length;
    if (!stream || frame->hd.type != NGHTTP2_HEADERS)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (must_shed(http2, stream))
        shed(http2, stream);
    else if (http2->field_bytes > MAX_FIELD_BYTES_AT_ONCE ||
             !field_reader_add(&stream->fields, (const char *)name, (const char *)value))
        reject(http2, stream, NGHTTP2_ENHANCE_YOUR_CALM, "its headers are too many or too long");
    return stream->is_reset ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : 0;
}

static void receive_head(Http2 *http2, Http2Stream *stream, bool has_body)
{
    Exchange *exchange = stream->exchange;

    if (!exchange) {
        stream->exchange = exchange_start(http2->side.exchanges,
                                          field_reader_take_head(&stream->fields, has_body, false));
        return;
    }
    http2->side.has_replied = true;
    exchange_add_reply_head(
        exchange, field_reader_take_head(&stream->fields, has_body, exchange->info.is_head));
    if (exchange->is_cancelled)
        http2_reset_stream(http2, stream, NGHTTP2_CANCEL);
}

static void receive_frame(Http2 *http2, Http2Stream *stream, const nghttp2_frame_hd *frame)
{
    bool is_last = frame->flags & NGHTTP2_FLAG_END_STREAM;
    Headers *trailers = NULL;

    if (frame->type == NGHTTP2_HEADERS && stream->exchange &&
        incoming(http2, stream)->has_final_head)
        trailers = field_reader_take_trailers(&stream->fields);
    else if (frame->type == NGHTTP2_HEADERS)
        receive_head(http2, stream, !is_last);
    if (stream->exchange && (is_last || trailers))
        (http2->to_guest ? exchange_end_request : exchange_end_reply)(stream->exchange, trailers);
}

static void receive_settings(Http2 *http2, const nghttp2_frame_hd *frame)
{
    Exchanges *exchanges = http2->side.exchanges;

    if (frame->flags & NGHTTP2_FLAG_ACK) {
        http2->unacknowledged_settings--;
    } else if (!http2->to_guest) {
        exchanges->has_server_limit = true;
        exchanges->server_limit = nghttp2_session_get_remote_settings(
            http2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    }
}

static int on_frame(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                    void *context)
{
    Http2 *http2 = context;
    Http2Stream *stream = find_stream(http2, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_SETTINGS)
        receive_settings(http2, &frame->hd);
    if (frame->hd.type == NGHTTP2_GOAWAY && !http2->to_guest)
        http2->side.is_retiring = true;
    if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
        receive_frame(http2, stream, &frame->hd);
    return 0;
}

static int on_invalid_frame(nghttp2_session *session G_GNUC_UNUSED, const nghttp2_frame *frame,
                            int status, void *context)
{
    Http2Stream *stream = find_stream(context, frame->hd.stream_id);

    if (stream && (status == NGHTTP2_ERR_HTTP_HEADER || status == NGHTTP2_ERR_HTTP_MESSAGING))
        reject(context, stream, NGHTTP2_PROTOCOL_ERROR, nghttp2_strerror(status));
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags G_GNUC_UNUSED, int32_t id,
                   const uint8_t *data, size_t length, void *context)
{
    Http2 *http2 = context;
    Http2Stream *stream = find_stream(http2, id);

    nghttp2_session_consume_connection(session, length);
    if (stream && must_shed(http2, stream))
        shed(http2, stream);
    if (stream && stream->exchange) {
        http_message_write(data, length, incoming(http2, stream), NULL);
        stream->unacknowledged += length;
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    Http2Stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (stream) {
        nghttp2_session_set_stream_user_data(session, id, NULL);
        http2_remove_stream(context, stream, code);
    }
    return 0;
}

void http2_set_receive_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
}

void http2_receive(Http2 *http2)
{
    Peer *peer = http2->side.peer;

    if (nghttp2_session_get_outbound_queue_size(http2->session) > MAX_UNSENT_FRAMES)
        return;
    if (peer->received.length == 0)
        peer_receive(peer);
    if (peer->received.length == 0)
        return;
    http2->field_bytes = 0;
    http2->side.exchanges->has_moved = true;

    ssize_t status = nghttp2_session_mem_recv(
        http2->session, (const uint8_t *)byte_queue_data(&peer->received), peer->received.length);
    byte_queue_clear(&peer->received);
    if (status < 0) {
        http2_note_failure(http2, nghttp2_strerror(status));
        http2->side.is_over = true;
    }
}

static void grow_window(Http2 *http2, Http2Stream *stream)
{
    if (http2->side.is_memory_short || stream->since_growth < stream->window / 2 ||
        2 * stream->window > MAX_WINDOW_BYTES ||
        http2->side.window_growth + stream->window > MAX_GROWTH_BYTES)
        return;
    http2->side.window_growth += stream->window;
    stream->window *= 2;
    stream->since_growth = 0;
    nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, stream->id,
                                          stream->window);
}

void http2_update_window(Http2 *http2, Http2Stream *stream)
{
    if (!stream->exchange || incoming(http2, stream)->body.length >= stream->unacknowledged)
        return;

    size_t passed = stream->unacknowledged - incoming(http2, stream)->body.length;
    nghttp2_session_consume_stream(http2->session, stream->id, passed);
    stream->unacknowledged -= passed;
    stream->since_growth += passed;
    grow_window(http2, stream);
}
