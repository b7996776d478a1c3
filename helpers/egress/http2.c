/*
 * A side in HTTP/2, on nghttp2. Each side has a session of its own, so settings, pings and windows
 * end here, and only messages, resets and the wish to close pass from one to the other.
 */
#include "helpers/egress/http2-private.h"
#include "helpers/egress/request.h"

enum {
    MAX_STREAMS = 256,
    /* Enough for the longest head. */
    MAX_CONTINUATIONS = 8,
    /* nghttp2 remembers each until the guest acknowledges it. */
    MAX_UNACKNOWLEDGED_SETTINGS = 4,
    RESET_BURST = 1000,
    RESETS_PER_SECOND = 100,
};

Http2Stream *http2_add_stream(Http2 *http2, Exchange *exchange)
{
    Http2Stream *stream = g_new(Http2Stream, 1);

    *stream = (Http2Stream){
        .link.data = stream, .exchange = exchange, .window = NGHTTP2_INITIAL_WINDOW_SIZE};
    g_queue_push_tail_link(&http2->streams, &stream->link);
    return stream;
}

static void leave(const Http2 *http2, Http2Stream *stream, nghttp2_error_code code)
{
    if (stream->exchange)
        (http2->to_guest ? exchange_leave_guest : exchange_leave_upstream)(stream->exchange, code);
    stream->exchange = NULL;
}

void http2_remove_stream(Http2 *http2, Http2Stream *stream, nghttp2_error_code code)
{
    leave(http2, stream, code);
    http2->side.window_growth -= stream->window - NGHTTP2_INITIAL_WINDOW_SIZE;
    http2->side.exchanges->has_moved = true;
    g_queue_unlink(&http2->streams, &stream->link);
    field_reader_clear(&stream->fields);
    g_free(stream);
}

void http2_reset_stream(Http2 *http2, Http2Stream *stream, nghttp2_error_code code)
{
    if (!stream->is_reset)
        nghttp2_submit_rst_stream(http2->session, NGHTTP2_FLAG_NONE, stream->id, code);
    stream->is_reset = true;
    field_reader_clear(&stream->fields);
    leave(http2, stream, code);
}

void http2_note_failure(Http2 *http2, const char *cause)
{
    if (http2->failure)
        return;
    fail(&http2->failure, http2->to_guest ? ERROR_INVALID : ERROR_FAILED,
         "HTTP/2 with %s failed: %s", http2->side.peer->name, cause);
    exchanges_note_fault(http2->side.exchanges, http2->failure);
}

/* The side */

static bool has_room(const Side *side)
{
    const Http2 *http2 = (const Http2 *)side;
    uint32_t most = nghttp2_session_get_remote_settings(http2->session,
                                                        NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);

    return http2->streams.length < MIN(most, MAX_STREAMS) &&
           nghttp2_session_get_outbound_queue_size(http2->session) < MAX_STREAMS &&
           peer_backlog(side->peer) < PEER_BUFFER_BYTES;
}

static void take(Side *side, Exchange *exchange)
{
    http2_submit_request((Http2 *)side, exchange);
}

/* A server may close an idle connection just as a request is sent, which is no fault. */
static bool has_closed_as_idle(const Http2 *http2)
{
    for (GList *link = http2->streams.head; link; link = link->next) {
        const Exchange *exchange = ((Http2Stream *)link->data)->exchange;

        if (exchange && exchange->reply.has_final_head)
            return false;
    }
    return http2->side.has_replied && !http2->side.is_retiring && !http2->failure;
}

static bool has_only_unanswered(const Http2 *http2)
{
    for (GList *link = http2->streams.head; link; link = link->next) {
        const Exchange *exchange = ((Http2Stream *)link->data)->exchange;

        if (!exchange || !exchange->is_unanswered)
            return false;
    }
    return http2->streams.length > 0;
}

static void end_upstream(Http2 *http2)
{
    bool was_idle = has_closed_as_idle(http2);
    g_autoptr(GError) hang_up = NULL;

    fail(&hang_up, ERROR_FAILED, "the server hung up before its reply was whole");
    for (GList *link = http2->streams.head; link; link = link->next) {
        Exchange *exchange = ((Http2Stream *)link->data)->exchange;

        if (exchange && was_idle)
            exchange->is_unanswered = true;
        else if (exchange && !exchange->reply.is_whole)
            exchange_fail(exchange, http2->failure ?: http2->side.peer->read_error ?: hang_up);
    }
}

static void end_guest(Http2 *http2)
{
    const Peer *peer = http2->side.peer;

    http2->side.has_said_all = true;
    if (http2->streams.length > 0 && (peer->read_error || peer->write_error)) {
        exchanges_note_fault(http2->side.exchanges, peer->read_error ?: peer->write_error);
        http2->side.is_broken = true;
    }
}

static void end(Http2 *http2)
{
    (http2->to_guest ? end_guest : end_upstream)(http2);
    while (http2->streams.head)
        http2_remove_stream(http2, http2->streams.head->data, NGHTTP2_CANCEL);
    http2->side.is_over = true;
}

/* A guest is told at once, and takes its next requests to a new connection. */
static void retire(Http2 *http2)
{
    if (http2->has_said_goaway || (!http2->to_guest && http2->streams.length > 0))
        return;
    http2->has_said_goaway = true;
    nghttp2_submit_goaway(http2->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(http2->session), NGHTTP2_NO_ERROR,
                          NULL, 0);
}

static void give_up_cancelled(Http2 *http2)
{
    for (GList *link = http2->streams.head; link; link = link->next) {
        Http2Stream *stream = link->data;

        if (stream->exchange && stream->exchange->is_cancelled)
            http2_reset_stream(http2, stream, stream->exchange->reset_code);
    }
}

/* A client that knows the server's limit can take further requests to another connection. */
static void pass_on_limit(Http2 *http2)
{
    const Exchanges *exchanges = http2->side.exchanges;
    nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                    MIN(exchanges->server_limit, MAX_STREAMS)};

    if (!exchanges->has_server_limit || limit.value == http2->told_limit ||
        http2->unacknowledged_settings >= MAX_UNACKNOWLEDGED_SETTINGS)
        return;
    http2->told_limit = limit.value;
    http2->unacknowledged_settings++;
    nghttp2_submit_settings(http2->session, NGHTTP2_FLAG_NONE, &limit, 1);
}

static void advance(Side *side)
{
    Http2 *http2 = (Http2 *)side;

    if (!http2->to_guest)
        give_up_cancelled(http2);
    http2_receive(http2);
    if (http2->to_guest)
        pass_on_limit(http2);
    for (GList *link = http2->streams.head; link; link = link->next) {
        http2_update_window(http2, link->data);
        http2_submit_news(http2, link->data);
    }
    if (side->is_retiring && !has_only_unanswered(http2))
        retire(http2);
    http2_send(http2);

    if (side->is_over || (side->peer->has_ended && side->peer->received.length == 0) ||
        (http2->to_guest && (side->peer->write_error || has_only_unanswered(http2))) ||
        (!nghttp2_session_want_read(http2->session) && !nghttp2_session_want_write(http2->session)))
        end(http2);
}

static void free_side(Side *side)
{
    Http2 *http2 = (Http2 *)side;

    nghttp2_session_del(http2->session);
    while (http2->streams.head)
        http2_remove_stream(http2, http2->streams.head->data, NGHTTP2_CANCEL);
    g_clear_error(&http2->failure);
    g_free(http2);
}

/* The session */

static nghttp2_option *options_new(void)
{
    nghttp2_option *options;

    if (nghttp2_option_new(&options) < 0)
        g_error("cannot set up an HTTP/2 session");
    nghttp2_option_set_no_auto_window_update(options, true);
    nghttp2_option_set_no_closed_streams(options, true);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, true);
    nghttp2_option_set_peer_max_concurrent_streams(options, 100);
    nghttp2_option_set_max_send_header_block_length(options, 2 * PROXY_HTTP_LIMITS.head_bytes);
    nghttp2_option_set_max_continuations(options, MAX_CONTINUATIONS);
    nghttp2_option_set_stream_reset_rate_limit(options, RESET_BURST, RESETS_PER_SECOND);
    return options;
}

static void start_session(Http2 *http2)
{
    nghttp2_option *options = options_new();
    nghttp2_session_callbacks *callbacks;

    if (nghttp2_session_callbacks_new(&callbacks) < 0)
        g_error("cannot set up an HTTP/2 session");
    http2_set_receive_callbacks(callbacks);
    http2_set_send_callbacks(callbacks);
    if ((http2->to_guest ? nghttp2_session_server_new2
                         : nghttp2_session_client_new2)(&http2->session, callbacks, http2, options))
        g_error("cannot set up an HTTP/2 session");
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
}

/* Only the streams' windows hold a peer back, so that one stalled stream stalls no other. */
static Side *side_new(Http2 initial, nghttp2_settings_entry setting)
{
    Http2 *http2 = g_memdup2(&initial, sizeof initial);
    nghttp2_settings_entry settings[] = {
        setting, {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, PROXY_HTTP_LIMITS.head_bytes}};

    start_session(http2);
    http2->unacknowledged_settings = 1;
    nghttp2_submit_settings(http2->session, NGHTTP2_FLAG_NONE, settings, G_N_ELEMENTS(settings));
    nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, 0,
                                          NGHTTP2_MAX_WINDOW_SIZE / 2);
    return &http2->side;
}

Side *http2_guest_new(Peer *peer, Exchanges *exchanges)
{
    static const SideOps ops = {.advance = advance, .free = free_side};
    Side side = {.ops = &ops, .peer = peer, .exchanges = exchanges};

    return side_new((Http2){.side = side, .to_guest = true, .told_limit = MAX_STREAMS},
                    (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS});
}

Side *http2_upstream_new(Peer *peer, Exchanges *exchanges, bool tls)
{
    static const SideOps ops = {advance, has_room, take, free_side};
    Side side = {.ops = &ops, .peer = peer, .exchanges = exchanges};

    return side_new((Http2){.side = side, .scheme = tls ? "https" : "http"},
                    (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, false});
}
