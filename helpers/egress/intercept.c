/*
 * One thread takes turns between the guest's side and the upstreams' sides, and waits when none can
 * go on.
 *
 *   guest's side --> exchange --> admit() --> an upstream's side
 *
 * There is one upstream, and the guest's connection ends with it. Only where the guest speaks
 * HTTP/2 and the server HTTP/1 are more connections opened, one for each stream that is under way.
 */
#include "helpers/egress/intercept.h"

#include "helpers/egress/admission.h"
#include "helpers/egress/side.h"
#include "helpers/egress/upstream.h"

enum {
    MAX_UPSTREAMS = 32,
    /* Past this a connection ends, because it must keep masking every value that it has sent. */
    MAX_MASK_BYTES = 256 * 1024,
    /* A side is full while this much of what it has received is waiting... */
    MAX_BUFFERED_BYTES = 32 * 1024 * 1024,
    /* ...or this much, once all connections together are charged the most. */
    FAIR_BUFFERED_BYTES = 1024 * 1024,
    /* A window cannot be taken back, so it is charged beside the bytes that wait. */
    MAX_TOTAL_CHARGED_BYTES = 512 * 1024 * 1024,
    /* Nothing wakes a connection when others free their memory. */
    MEMORY_RETRY_MS = 500,
};

typedef struct {
    Connection *connection;
    Exchanges exchanges;
    Masks *masks;
    Side *guest;
    GPtrArray *upstreams; /* of Side, each of which owns its peer */
    guint most_upstreams; /* 0 if no more may be opened */
    size_t charged_bytes;
    bool awaits_memory;
} Interception;

/* Upstreams */

static void upstream_free(void *item)
{
    Side *side = item;
    g_autoptr(Peer) peer = side->peer;

    if (!peer->has_finished)
        peer_reset(peer);
    side->ops->free(side);
}

static Side *add_upstream(Interception *interception, HttpVersions version)
{
    Connection *connection = interception->connection;
    Peer *peer = g_steal_pointer(&connection->upstream);
    Side *side = version == HTTP_2
                     ? http2_upstream_new(peer, &interception->exchanges, connection->origin.tls)
                     : http1_upstream_new(peer, &interception->exchanges);

    g_ptr_array_add(interception->upstreams, side);
    return side;
}

static bool is_open(const Side *side)
{
    return !side->is_retiring && !side->is_over;
}

/* A server that rejects the connection after the handshake gives its reason before any request. One
 * that resets an unused connection has only stopped waiting. */
static bool has_failed(const Side *side)
{
    return side->peer->read_error && !side->has_replied &&
           (peer_has_rejected(side->peer) || side->exchanges->all.length > 0);
}

static void advance_upstreams(Interception *interception)
{
    GError **failure = &interception->connection->upstream_failure;

    for (guint i = interception->upstreams->len; i-- > 0;) {
        Side *side = interception->upstreams->pdata[i];

        side->is_retiring |= interception->guest->is_over;
        if (!side->is_over)
            side->ops->advance(side);
        if (!side->is_over)
            continue;
        if (has_failed(side) && !*failure)
            *failure = g_error_copy(side->peer->read_error);
        peer_finish(side->peer);
        if (side->peer->has_finished) {
            g_ptr_array_remove_index(interception->upstreams, i);
            interception->exchanges.has_moved = true;
        }
    }
}

/* If a server takes no more connections, streams wait for those that there are. */
static Side *open_upstream(Interception *interception)
{
    Connection *connection = interception->connection;
    guint count = interception->upstreams->len;

    if (count >= interception->most_upstreams)
        return NULL;
    connection->other_upstreams = count;
    if (upstream_reopen(connection, count == 0 ? &connection->upstream_failure : NULL))
        return add_upstream(interception, HTTP_1);
    interception->most_upstreams = count;
    return NULL;
}

static Side *find_upstream(Interception *interception)
{
    for (guint i = 0; i < interception->upstreams->len; i++) {
        Side *side = interception->upstreams->pdata[i];

        if (is_open(side) && side->ops->has_room(side))
            return side;
    }
    return interception->connection->upstream_failure ? NULL : open_upstream(interception);
}

static bool has_future(const Interception *interception)
{
    for (guint i = 0; i < interception->upstreams->len; i++)
        if (is_open(interception->upstreams->pdata[i]))
            return true;
    return interception->most_upstreams > 0 || interception->connection->upstream_failure;
}

/* Memory */

static void charge(Interception *interception, size_t bytes)
{
    g_atomic_pointer_add(&interception->connection->proxy->charged_bytes,
                         (gssize)bytes - (gssize)interception->charged_bytes);
    interception->charged_bytes = bytes;
}

static gssize total_charge(const Interception *interception)
{
    return (gssize)g_atomic_pointer_get(&interception->connection->proxy->charged_bytes);
}

static void limit_side(Side *side, size_t buffered, gssize total)
{
    side->is_memory_short = total > MAX_TOTAL_CHARGED_BYTES / 2;
    side->is_full =
        buffered > (total > MAX_TOTAL_CHARGED_BYTES ? FAIR_BUFFERED_BYTES : MAX_BUFFERED_BYTES);
}

static void limit_memory(Interception *interception)
{
    size_t requests = 0, replies = 0, windows = interception->guest->window_growth;

    for (GList *link = interception->exchanges.all.head; link; link = link->next) {
        const Exchange *exchange = link->data;

        requests += http_message_size(&exchange->request);
        replies += http_message_size(&exchange->reply);
        windows += exchange->at_upstream ? NGHTTP2_INITIAL_WINDOW_SIZE : 0;
    }
    for (guint i = 0; i < interception->upstreams->len; i++)
        windows += ((Side *)interception->upstreams->pdata[i])->window_growth;
    charge(interception, requests + replies + windows);

    gssize total = total_charge(interception);
    limit_side(interception->guest, requests, total);
    for (guint i = 0; i < interception->upstreams->len; i++)
        limit_side(interception->upstreams->pdata[i], replies, total);
}

/* Exchanges */

/* Returns false if it must wait. A guest knows that it may send a refused stream again. */
static bool dispatch(Interception *interception, Exchange *exchange)
{
    Connection *connection = interception->connection;
    Side *side = find_upstream(interception);

    if (side && admit(connection, exchange, interception->masks)) {
        exchange->is_waiting = false;
        exchange->at_upstream = true;
        charge(interception, interception->charged_bytes + NGHTTP2_INITIAL_WINDOW_SIZE);
        side->ops->take(side, exchange);
    } else if (!side && connection->upstream_failure) {
        exchange_fail(exchange, connection->upstream_failure);
    } else if (!side && !has_future(interception)) {
        exchange_leave_upstream(exchange, NGHTTP2_REFUSED_STREAM);
    }
    return !exchange->is_waiting;
}

static void dispatch_all(Interception *interception)
{
    guint older = 0;

    interception->awaits_memory = false;
    for (GList *link = interception->exchanges.all.head; link; link = link->next, older++) {
        Exchange *exchange = link->data;

        if (!exchange->is_waiting)
            continue;
        interception->awaits_memory =
            older >= FAIR_STREAMS && total_charge(interception) > MAX_TOTAL_CHARGED_BYTES;
        if (interception->awaits_memory || !dispatch(interception, exchange))
            break;
    }
}

/* The guest */

/* Closing on bytes that were not read would reset the guest, which could then miss its reply. */
static void advance_guest(Interception *interception)
{
    Connection *connection = interception->connection;
    Side *guest = interception->guest;

    if (!guest->is_over)
        guest->ops->advance(guest);
    if (guest->is_over) {
        peer_flush(guest->peer);
        peer_receive(guest->peer);
        byte_queue_clear(&guest->peer->received);
    }
    if (interception->exchanges.fault)
        connection_report_fault(connection, interception->exchanges.fault);
    if (guest->has_said_all && !guest->is_broken)
        connection_finish_guest(connection);
}

/* After a fault the connection ends, so that hutchd records it. That waits for a moment without
 * exchanges, since some clients take nothing after a GOAWAY. */
static void consider_retiring(Interception *interception)
{
    bool is_done_after_fault =
        interception->exchanges.fault && interception->exchanges.all.length == 0;

    if (interception->guest->is_retiring)
        return;
    if (is_done_after_fault || !has_future(interception) ||
        masks_size(interception->masks) > MAX_MASK_BYTES)
        interception->guest->is_retiring = interception->exchanges.has_moved = true;
}

/* The turns */

static bool is_over(const Interception *interception)
{
    const Side *guest = interception->guest;

    if (guest->is_broken)
        return peer_backlog(guest->peer) == 0;
    return guest->is_over && guest->peer->has_finished && guest->peer->has_ended &&
           interception->upstreams->len == 0;
}

static bool await_turn(Interception *interception, GError **error)
{
    Peer *peers[1 + MAX_UPSTREAMS] = {interception->guest->peer};
    size_t count = 1;

    for (guint i = 0; i < interception->upstreams->len; i++)
        peers[count++] = ((Side *)interception->upstreams->pdata[i])->peer;
    if (interception->exchanges.has_moved)
        return peers_poll(peers, count, error);
    return peers_wait(
        peers, count,
        interception->awaits_memory ? deadline_after(MEMORY_RETRY_MS) : DEADLINE_NEVER, error);
}

static bool take_turns(Interception *interception, GError **error)
{
    do {
        interception->exchanges.has_moved = false;
        limit_memory(interception);
        advance_upstreams(interception);
        consider_retiring(interception);
        advance_guest(interception);
        dispatch_all(interception);
        exchanges_sweep(&interception->exchanges);
        if (is_over(interception))
            return true;
    } while (await_turn(interception, error));
    return false;
}

/* In clear text, a guest that begins with HTTP/2 knows that the server speaks it. */
static void start_upstream(Interception *interception, HttpVersions guest_speaks)
{
    const Connection *connection = interception->connection;
    HttpVersions version = connection->upstream_has_tls ? tls_agreed_version(connection->upstream)
                           : connection->to_worker      ? HTTP_1
                                                        : guest_speaks;

    if (guest_speaks == HTTP_2 && version != HTTP_2 && connection->dials)
        interception->most_upstreams = MAX_UPSTREAMS;
    add_upstream(interception, version);
}

bool intercept(Connection *connection, HttpVersions guest_speaks, GError **error)
{
    g_autoptr(Masks) masks = masks_new();
    Interception interception = {.connection = connection,
                                 .masks = masks,
                                 .upstreams = g_ptr_array_new_with_free_func(upstream_free)};

    interception.guest = (guest_speaks == HTTP_2 ? http2_guest_new : http1_guest_new)(
        connection->guest, &interception.exchanges);
    if (connection->upstream_failure)
        g_clear_pointer(&connection->upstream, peer_free);
    else
        start_upstream(&interception, guest_speaks);

    bool has_ended = take_turns(&interception, error);
    interception.guest->ops->free(interception.guest);
    g_ptr_array_unref(interception.upstreams);
    exchanges_clear(&interception.exchanges);
    charge(&interception, 0);
    return has_ended;
}
