/* An upstream's side in HTTP/1. It carries one exchange at a time, in both directions at once. */
#include "helpers/egress/http1.h"
#include "helpers/egress/opening.h"
#include "helpers/egress/side.h"

typedef struct {
    Side side;
    Http1Input input;
    Exchange *exchange;
    bool is_chunked, has_sent_all;
} Http1Upstream;

static bool has_room(const Side *side)
{
    return !((const Http1Upstream *)side)->exchange;
}

static void take(Side *side, Exchange *exchange)
{
    Http1Upstream *upstream = (Http1Upstream *)side;
    g_autoptr(HttpHead) head = http_message_take_head(&exchange->request);

    /* Some servers insist on a length for these methods, and HTTP/2 needs none. */
    if (head->body == BODY_NONE &&
        (g_str_equal(head->method, "POST") || g_str_equal(head->method, "PUT")))
        head->length = 0;
    upstream->exchange = exchange;
    upstream->is_chunked = head->body == BODY_CHUNKED;
    upstream->has_sent_all = false;
    side->is_retiring = !head->keeps_alive;
    http1_write_head(side->peer, head);
}

static void leave(Http1Upstream *upstream)
{
    exchange_leave_upstream(g_steal_pointer(&upstream->exchange), NGHTTP2_INTERNAL_ERROR);
}

static void send_request(Http1Upstream *upstream)
{
    Exchange *exchange = upstream->exchange;
    Peer *peer = upstream->side.peer;

    if (!upstream->has_sent_all)
        upstream->has_sent_all =
            http1_write_body(peer, &exchange->request, upstream->is_chunked, NULL);
    if (upstream->has_sent_all && (exchange->guest_has_finished || exchange->is_switched))
        peer_finish(peer);
    peer_flush(peer);
}

/* A server may close an idle connection just as a request is sent, which is no fault. */
static void note_hang_up(Http1Upstream *upstream)
{
    const GError *cause = upstream->side.peer->read_error;

    if (cause && !upstream->side.has_replied)
        exchange_fail(upstream->exchange, cause);
    upstream->side.is_retiring = true;
    leave(upstream);
}

/* Interim replies are read no faster than the guest takes them. */
static void receive_head(Http1Upstream *upstream, GError **error)
{
    Exchange *exchange = upstream->exchange;

    if (!g_queue_is_empty(&exchange->reply.heads))
        return;

    HttpHead *head = http1_read_head(&upstream->input, exchange->info.is_head, error);
    if (!head) {
        if (!*error && upstream->side.peer->has_ended)
            note_hang_up(upstream);
        return;
    }
    upstream->side.has_replied = true;
    upstream->side.is_retiring |= !head->keeps_alive || head->status == STATUS_SWITCHING;
    upstream->has_sent_all &= head->status != STATUS_SWITCHING;
    exchange_add_reply_head(exchange, head);
}

static void receive_body(Http1Upstream *upstream, Exchange *exchange, GError **error)
{
    Headers *trailers = NULL;

    if (exchange->is_switched
            ? http1_read_rest(&upstream->input, &exchange->reply, error)
            : http1_read_body(&upstream->input, &exchange->reply, &trailers, error))
        exchange_end_reply(exchange, trailers);
}

static void receive_reply(Http1Upstream *upstream)
{
    Exchange *exchange = upstream->exchange;
    g_autoptr(GError) error = NULL;

    if (!exchange->reply.has_final_head)
        receive_head(upstream, &error);
    if (exchange->reply.has_final_head && !exchange->reply.is_whole)
        receive_body(upstream, exchange, &error);
    if (error)
        exchange_fail_reply(exchange, error);
}

/* Whether it has closed, or has sent what nobody asked for. The simplest servers send their one
 * reply without waiting for the request. */
static bool has_quit(const Side *side)
{
    Peer *peer = side->peer;

    if (peer->received.length == 0)
        peer_receive(peer);
    if (peer->received.length == 0)
        return peer->has_ended;
    return side->has_replied ||
           opening_is_timeout(byte_queue_data(&peer->received), peer->received.length);
}

/* After an early reply, the upload goes on for as long as the server takes it. */
static void end_exchange(Http1Upstream *upstream)
{
    const Exchange *exchange = upstream->exchange;
    Side *side = &upstream->side;

    if (exchange->is_cancelled) {
        peer_reset(side->peer);
        side->is_retiring = true;
        leave(upstream);
    } else if (exchange->reply.is_whole && (upstream->has_sent_all || side->peer->write_error ||
                                            (!exchange->is_switched && has_quit(side)))) {
        side->is_retiring |= !upstream->has_sent_all || side->peer->has_finished;
        leave(upstream);
    }
}

static void advance(Side *side)
{
    Http1Upstream *upstream = (Http1Upstream *)side;

    if (upstream->exchange && !upstream->exchange->is_cancelled) {
        send_request(upstream);
        receive_reply(upstream);
    }
    if (upstream->exchange)
        end_exchange(upstream);
    peer_flush(side->peer);
    side->is_over = !upstream->exchange && (side->is_retiring || has_quit(side));
}

static void free_side(Side *side)
{
    http1_input_clear(&((Http1Upstream *)side)->input);
    g_free(side);
}

Side *http1_upstream_new(Peer *peer, Exchanges *exchanges)
{
    static const SideOps ops = {advance, has_room, take, free_side};
    Http1Upstream upstream = {.side = {.ops = &ops, .peer = peer, .exchanges = exchanges},
                              .input = {.peer = peer, .reads_replies = true}};

    return g_memdup2(&upstream, sizeof upstream);
}
