/* hutch-egress's two sides of a connection to "api.test", on strings in place of sockets. */
#pragma once

#include "helpers/egress/admission.h"
#include "helpers/egress/side.h"
#include "tests/fuzz/pieces.h"

#define HTTP2_SETTINGS "\0\0\0\4\0\0\0\0\0"
#define HTTP2_PREFACE NGHTTP2_CLIENT_MAGIC HTTP2_SETTINGS

typedef struct {
    Connection connection;
    Exchanges exchanges;
    Masks *masks;
    Side *guest, *upstream;
    GString *to_guest, *to_upstream;

    /* With this, an HTTP/1 upstream answers each whole request by itself. */
    bool answers;
    unsigned answered;
    size_t answered_bytes; /* of `to_upstream` */
} Sides;

static inline Peer *sides_peer(void)
{
    Peer *peer = peer_new("the test", -1, -1);

    peer->is_readable = peer->is_writable = false;
    return peer;
}

static inline Sides *sides_new(HttpVersions guest, HttpVersions upstream)
{
    Sides *sides = g_new0(Sides, 1);
    Exchanges *exchanges = &sides->exchanges;

    sides->connection = (Connection){.origin = {"api.test", 443, true}, .checks_name = true};
    sides->masks = masks_new();
    sides->guest = (guest == HTTP_2 ? http2_guest_new : http1_guest_new)(sides_peer(), exchanges);
    sides->upstream = upstream == HTTP_2 ? http2_upstream_new(sides_peer(), exchanges, true)
                                         : http1_upstream_new(sides_peer(), exchanges);
    sides->to_guest = g_string_new("");
    sides->to_upstream = g_string_new("");
    return sides;
}

static inline void sides_free(Sides *sides)
{
    peer_free(sides->guest->peer);
    peer_free(sides->upstream->peer);
    sides->guest->ops->free(sides->guest);
    sides->upstream->ops->free(sides->upstream);
    exchanges_clear(&sides->exchanges);
    masks_free(sides->masks);
    g_string_free(sides->to_guest, TRUE);
    g_string_free(sides->to_upstream, TRUE);
    g_free(sides);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sides, sides_free)

static inline void sides_advance(Side *side, GString *sent)
{
    ByteQueue *unsent = &side->peer->unsent;

    if (!side->is_over)
        side->ops->advance(side);
    side->exchanges->has_moved |= unsent->length > 0;
    g_string_append_len(sent, byte_queue_data(unsent), unsent->length);
    byte_queue_clear(unsent);
}

static inline void sides_visit(Sides *sides, Exchange *exchange)
{
    Side *upstream = sides->upstream;

    if (exchange->is_waiting && !upstream->is_over && !upstream->is_retiring &&
        upstream->ops->has_room(upstream) && admit(&sides->connection, exchange, sides->masks)) {
        exchange->is_waiting = false;
        exchange->at_upstream = true;
        upstream->ops->take(upstream, exchange);
    } else if (sides->answers && exchange->at_upstream && !exchange->is_cancelled &&
               exchange->request.is_whole && !exchange->reply.has_final_head) {
        sides_advance(upstream, sides->to_upstream);
        byte_queue_printf(&upstream->peer->received, "HTTP/1.1 204 Fine\r\n\r\n");
        sides->answered++;
        sides->answered_bytes = sides->to_upstream->len;
        sides->exchanges.has_moved = true;
    }
}

/* SIDE receives PIECES, and after each both sides go as far as they can. */
static inline void sides_feed(Sides *sides, Side *side, Pieces pieces)
{
    const void *data;

    for (gssize length; (length = pieces_next(&data, &pieces, NULL)) > 0;) {
        byte_queue_append(&side->peer->received, data, length);
        do {
            sides->exchanges.has_moved = false;
            sides_advance(sides->upstream, sides->to_upstream);
            sides_advance(sides->guest, sides->to_guest);
            for (GList *link = sides->exchanges.all.head; link; link = link->next)
                sides_visit(sides, link->data);
            exchanges_sweep(&sides->exchanges);
        } while (sides->exchanges.has_moved);
    }
}

#define WHOLE(literal) ((Pieces){literal, sizeof(literal) - 1, sizeof(literal)})

/* Feeds a guest's bytes to a server that answers. Returns how many requests it has had whole, and
 * appends those to OUT, in HTTP/1. */
static inline unsigned sides_forward(HttpVersions guest, Pieces pieces, GString *out)
{
    g_autoptr(Sides) sides = sides_new(guest, HTTP_1);

    sides->answers = true;
    sides_feed(sides, sides->guest, pieces);
    g_string_append_len(out, sides->to_upstream->str, sides->answered_bytes);
    return sides->answered;
}
