/* The guest's side in HTTP/1. A request is not read until the exchange before it is over. */
#include "helpers/egress/http1.h"
#include "helpers/egress/request.h"
#include "helpers/egress/side.h"

/* What is known about the present exchange. */
typedef struct {
    Exchange *exchange;
    bool is_http_1_0, is_last, has_failed_request;
    bool has_sent_head, is_chunked, has_sent_all;
} Turn;

typedef struct {
    Side side;
    Http1Input input;
    Turn turn;
} Http1Guest;

static void leave(Http1Guest *guest, bool is_last)
{
    if (guest->turn.exchange)
        exchange_leave_guest(guest->turn.exchange, NGHTTP2_CANCEL);
    guest->turn = (Turn){0};
    guest->side.is_over = guest->side.has_said_all = is_last;
}

static void break_off(Http1Guest *guest, const GError *cause)
{
    if (cause)
        exchanges_note_fault(guest->side.exchanges, cause);
    guest->side.is_broken = true;
    leave(guest, true);
}

/* Requests */

/* A guest may give up its upload once it has the reply. */
static void fail_request(Turn *turn, const GError *cause)
{
    turn->is_last = turn->has_failed_request = true;
    if (turn->exchange->reply.is_whole)
        exchange_cancel(turn->exchange, NGHTTP2_CANCEL);
    else
        exchange_fail(turn->exchange, cause);
}

static void receive_head(Http1Guest *guest)
{
    g_autoptr(GError) error = NULL;
    HttpHead *head = guest->side.is_retiring ? NULL : http1_read_head(&guest->input, false, &error);

    if (!head && !error) {
        if (guest->side.is_retiring || guest->side.peer->has_ended)
            leave(guest, true);
        return;
    }
    guest->turn = (Turn){
        .exchange = exchange_start(guest->side.exchanges, head),
        .is_http_1_0 = head && head->is_http_1_0,
        .is_last = head && request_is_last(head),
    };
    if (error)
        fail_request(&guest->turn, error);
}

/* A server learns from the end of its connection that nobody waits for a reply any more. */
static void watch_for_end(Peer *peer, Exchange *exchange)
{
    if (peer->received.length == 0)
        peer_receive(peer);
    if (peer->received.length == 0 && peer->has_ended && !exchange->guest_has_finished)
        exchange->guest_has_finished = exchange->exchanges->has_moved = true;
}

static void receive_body(Http1Guest *guest)
{
    Exchange *exchange = guest->turn.exchange;
    HttpMessage *request = &exchange->request;
    Headers *trailers = NULL;
    g_autoptr(GError) error = NULL;

    if (guest->turn.has_failed_request)
        return;
    if (request->is_whole)
        watch_for_end(guest->side.peer, exchange);
    else if (exchange->is_switched ? http1_read_rest(&guest->input, request, &error)
                                   : http1_read_body(&guest->input, request, &trailers, &error))
        exchange_end_request(exchange, trailers);
    else if (error)
        fail_request(&guest->turn, error);
}

/* Replies */

static void send_final_head(Http1Guest *guest, HttpHead *head)
{
    Turn *turn = &guest->turn;

    turn->is_last |= !head->keeps_alive || guest->side.is_retiring || turn->exchange->is_switched;
    if (head->body == BODY_CHUNKED || head->body == BODY_UNTIL_CLOSE)
        head->body = turn->is_http_1_0 ? BODY_UNTIL_CLOSE : BODY_CHUNKED;
    head->keeps_alive = !turn->is_last;
    turn->is_chunked = head->body == BODY_CHUNKED;
    turn->has_sent_head = true;
    http1_write_head(guest->side.peer, head);
}

static void send_heads(Http1Guest *guest)
{
    HttpMessage *reply = &guest->turn.exchange->reply;

    while (!g_queue_is_empty(&reply->heads) && peer_backlog(guest->side.peer) < PEER_BUFFER_BYTES) {
        g_autoptr(HttpHead) head = http_message_take_head(reply);

        if (reply->has_final_head && g_queue_is_empty(&reply->heads)) {
            send_final_head(guest, head);
        } else if (!guest->turn.is_http_1_0) {
            head->keeps_alive = true;
            http1_write_head(guest->side.peer, head);
        }
    }
}

static void send_reply(Http1Guest *guest)
{
    Turn *turn = &guest->turn;
    g_autoptr(GError) error = NULL;

    send_heads(guest);
    if (turn->has_sent_head && !turn->has_sent_all)
        turn->has_sent_all =
            http1_write_body(guest->side.peer, &turn->exchange->reply, turn->is_chunked, &error);
    if (error)
        exchange_fail_reply(turn->exchange, error);
    guest->side.has_said_all = turn->has_sent_all && turn->is_last;
}

/* An upstream that hangs up without a reply is passed on as just that, since clients know to try
 * again then. */
static void end_turn(Http1Guest *guest)
{
    const Turn *turn = &guest->turn;
    const Exchange *exchange = turn->exchange;
    bool is_cut = exchange->is_closed && !exchange->reply.is_whole;

    if (is_cut && !exchange->reply.has_final_head)
        leave(guest, true);
    else if (is_cut && peer_backlog(guest->side.peer) == 0)
        break_off(guest, NULL);
    else if (turn->has_sent_all &&
             (exchange->request.is_whole || (turn->is_last && exchange->request.is_unwanted)))
        leave(guest, turn->is_last);
}

static void advance(Side *side)
{
    Http1Guest *guest = (Http1Guest *)side;

    if (!guest->turn.exchange)
        receive_head(guest);
    if (guest->turn.exchange) {
        receive_body(guest);
        send_reply(guest);
        end_turn(guest);
    }
    peer_flush(side->peer);
    if (!side->is_over && side->peer->write_error)
        break_off(guest, side->peer->write_error);
}

static void free_side(Side *side)
{
    http1_input_clear(&((Http1Guest *)side)->input);
    g_free(side);
}

Side *http1_guest_new(Peer *peer, Exchanges *exchanges)
{
    static const SideOps ops = {.advance = advance, .free = free_side};
    Http1Guest guest = {.side = {.ops = &ops, .peer = peer, .exchanges = exchanges},
                        .input = {.peer = peer}};

    return g_memdup2(&guest, sizeof guest);
}
